/* Failures that say nothing about a file, such as a lack of descriptors: told, and never kept. */
#pragma once

#include <stdbool.h>

/* Whether a later try may succeed where one gave this -errno. */
bool error_is_transient(int error);
/* Warns, unless a warning with the same `cause` came in the last ten minutes. Any thread may. */
void trouble_warn(const char *cause, const char *format, ...) __attribute__((format(printf, 2, 3)));
