/* A recording of perf's, as a profile. */
#pragma once

#include <stdio.h>

#include "symbolize/symbolizer.h"

struct perf_data_options {
	const char *event; /* part of the name of the events to read; NULL takes the best */
	/* Its `read_kernel` is used only if the running kernel is the one that was recorded. */
	struct symbolizer_options symbolizer;
};

/* Whether a file or a pipe starts as perf.data does. It takes nothing from the pipe. */
bool perf_data_is(int fd);

/*
 * `name` is its path, or else only for messages. What is readable of a damaged file is used, with a
 * warning. 0, or -errno once logged.
 */
int perf_data_read(FILE *stream, const char *name, const struct perf_data_options *options,
		   struct profile **profile);
