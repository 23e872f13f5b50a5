#include "cli/perf_input.h"

#include <errno.h>
#include <fcntl.h>

#include "collect/kernel_reader.h"
#include "collect/privileges.h"
#include "perfdata/perf_data.h"
#include "util/log.h"
#include "util/scope.h"

struct lazy_kernel {
	struct symbolizer_options reader;
	bool tried;
};

/* BPF is loaded at the first read. Without the privileges, kernel code has names and no types. */
static int read_kernel(void *context, uint64_t address, void *bytes, size_t count)
{
	struct lazy_kernel *kernel = context;
	struct symbolizer_options *reader = &kernel->reader;

	if (!kernel->tried && !privileges_problem())
		kernel_reader_open(reader);
	kernel->tried = true;
	return reader->read_kernel ? reader->read_kernel(reader->context, address, bytes, count)
				   : -EPERM;
}

static bool lies_in_period(const struct profile_run *run, const struct input_options *options)
{
	return run->start_unix_ns + run->duration_ns >= options->since_unix_ns &&
	       (!options->until_unix_ns || run->start_unix_ns < options->until_unix_ns);
}

/* Where perf keeps a copy of each program that it recorded, by build id; NULL if there is none. */
static char *perf_cache_dir(void)
{
	char *dir = str_format("%s/.debug", getenv("HOME") ?: "");

	if (!access(dir, R_OK))
		return dir;
	free(dir);
	return NULL;
}

int perf_input_read(int fd, const char *name, const struct input_options *options,
		    struct profile **profile)
{
	scoped_file *stream = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");

	if (!stream)
		return fail(-errno, "cannot read %s: %m.", name);
	scoped_free char *perf_cache = perf_cache_dir();
	struct lazy_kernel kernel = { 0 };
	text_list debug_dirs = { 0 };

	vec_each(dir, &options->debug_dirs)
		vec_push(&debug_dirs, *dir);
	if (perf_cache)
		vec_push(&debug_dirs, perf_cache);
	struct perf_data_options wanted = {
		.event = options->event,
		.symbolizer = {
			.debug_dirs = debug_dirs.items,
			.debug_dir_count = debug_dirs.count,
			.debuginfod = options->debuginfod,
			.read_kernel = read_kernel,
			.context = &kernel,
		},
	};
	int error = perf_data_read(stream, name, &wanted, profile);

	kernel_reader_close(&kernel.reader);
	vec_free(&debug_dirs);
	if (!error && !lies_in_period((*profile)->runs.items, options)) {
		profile_destroy(*profile);
		*profile = NULL;
	}
	return error;
}
