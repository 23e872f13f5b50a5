/*
 * Environment variables as people write them. Files of variables are saved on Windows, and
 * `docker --env-file` keeps their quotes, so a value may come as `"7d"\r`.
 */
#pragma once

#include <stdbool.h>

/* Without white space or a pair of quotes round it. NULL if that leaves nothing. Free it. */
char *variable_text(const char *name);
/* Reads a yes or a no, as parse_flag() does; unset or empty is no. 0, or -EINVAL once logged. */
int variable_flag(const char *name, bool *flag);
