#include "cli/perf_input.h"

#include <errno.h>
#include <fcntl.h>

#include "collect/kernel_reader.h"
#include "source/perf_data.h"
#include "util/log.h"
#include "util/scope.h"

static bool lies_in_period(const struct profile_run *run, const struct input_options *options)
{
	return run->start_unix_ns + run->duration_ns >= options->since_unix_ns &&
	       (!options->until_unix_ns || run->start_unix_ns < options->until_unix_ns);
}

int perf_input_read(int fd, const char *name, const struct input_options *options,
		    struct profile **profile)
{
	scoped_file *stream = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");

	if (!stream)
		return fail(-errno, "cannot read %s: %m.", name);
	struct perf_data_options wanted = {
		.event = options->event,
		.symbolizer = {
			.debug_dirs = options->debug_dirs.items,
			.debug_dir_count = options->debug_dirs.count,
			.read_kernel = kernel_reader_read,
			.context = kernel_reader_create(),
		},
	};
	int error = perf_data_read(stream, name, &wanted, profile);

	kernel_reader_destroy(wanted.symbolizer.context);
	if (!error && !lies_in_period((*profile)->runs.items, options)) {
		profile_destroy(*profile);
		*profile = NULL;
	}
	return error;
}
