/* perf.data as an INPUT. */
#pragma once

#include "cli/inputs.h"

/* No profile if it lies outside the period. The caller keeps `fd`. 0, or -errno once logged. */
int perf_input_read(int fd, const char *name, const struct input_options *options,
		    struct profile **profile);
