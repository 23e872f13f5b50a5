/* C++ and Rust names, shortened by their structure to fit a column. The caller frees the result. */
#pragma once

#include <stddef.h>

/*
 * A long name loses its template arguments, and then its outer scopes. A container keeps
 * the user's type that it holds: "_Hash_node<…Order…>".
 */
char *brief_type(const char *name);
/* It also keeps an argument for each of the `others` that would else read the same. */
char *brief_type_among(const char *name, const char *const *others, size_t count);
/* "uint32_t via lzma_mf_s.hash", of a `type` that is already brief. */
char *brief_via(const char *type, const char *via);
/* As brief_type(), and always without the parameters, which rarely fit and rarely matter. */
char *brief_function(const char *symbol);
/* Without the steps through a library's wrappers, such as "_M_storage.". NULL gives NULL. */
char *brief_field(const char *path);

/* Not a copy: the bracket that closes the '<', '(' or '[' at `open`, or NULL. */
const char *closing_bracket(const char *open);
