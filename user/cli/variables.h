/* The PGBPF_* variables: options that come from the environment, and names that are no option. */
#pragma once

#include "cli/options.h"

/* Sets the option from its variable, if that has a value. 0, or -errno once logged. */
int variables_read_option(const struct option_spec *spec, void *value);
/*
 * Refuses a variable that is nearly one of ours, or one of these options. If there are options, it
 * also warns of each variable that means nothing. 0, or -errno once logged.
 */
int variables_check(const struct option_spec *const *specs, size_t count);
