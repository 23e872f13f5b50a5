/* C++ and Rust names, shortened by their structure to fit a column. The caller frees the result. */
#pragma once

/* A long name loses its template arguments, and then its outer scopes. */
char *brief_type(const char *name);
/* The same, and always the parameters, which rarely fit and rarely matter. */
char *brief_function(const char *symbol);
