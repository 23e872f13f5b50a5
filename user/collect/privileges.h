/* The capabilities that sampling needs. */
#pragma once

#include <stdbool.h>
#include <sys/capability.h>

bool has_capability(cap_value_t capability);
/* NULL if we may sample; otherwise the cause and its cure. */
const char *privileges_problem(void);
/* Gives up, for good, the capabilities that a running collector has no use for. */
void privileges_drop_unneeded(void);
