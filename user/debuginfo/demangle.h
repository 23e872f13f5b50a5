#pragma once

/* A C++, Rust or plain symbol as people write it, with no parameter list. The caller frees it. */
char *demangle(const char *symbol);
/* The same for a C++ type, as in a type_info. NULL unless all of it is well formed. */
char *demangle_type(const char *mangled);
