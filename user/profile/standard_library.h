/* Tells what a language brings with it from what its user wrote, by names alone. */
#pragma once

#include <stdbool.h>

/* A shared library such as libc.so.6 or libstdc++.so.6. */
bool is_standard_image(const char *path);
/* A system header, or a source of a standard library. `function` may be NULL. */
bool is_standard_source(const char *file, const char *function);
/* A type that a standard library or the language lays out, with or without its tag. */
bool is_standard_type(const char *name);
/* A member of a user's type that is a library's base class's, or the compiler's own. */
bool is_placed_member(const char *path);
