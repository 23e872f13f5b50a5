#pragma once

/* A C++, Rust or plain symbol as people write it, with no parameter list. The caller frees it. */
char *demangle(const char *symbol);
