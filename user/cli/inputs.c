#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/input_list.h"
#include "cli/perf_input.h"
#include "profile/merge.h"
#include "profile/snapshot.h"
#include "resolve/retype.h"
#include "source/perf_data.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/work_ahead.h"

const struct option_spec input_option_specs[] = {
	{ "since", 0, "TIME", "only snapshots from this time on: 2h (ago), or ISO 8601",
	  OPTION(time, struct input_options, since_unix_ns) },
	{ "until", 0, "TIME", "only snapshots before this time",
	  OPTION(time, struct input_options, until_unix_ns) },
	{ "debug-dir", 0, "DIR", "look for executables and debug files here; may be repeated",
	  OPTION(paths, struct input_options, debug_dirs) },
	{ "event", 0, "NAME", "of a perf.data file's events, read those with NAME in their name",
	  OPTION(text, struct input_options, event) },
	{ 0 },
};

struct reading {
	bool is_snapshot; /* false until it has been read as one */
	int error;
	char *problem;		 /* NULL if the error has been logged */
	struct profile *profile; /* NULL also if it lies outside the period */
};

struct loading {
	const struct input_options *options;
	unsigned int parts;
	input_list files;
	struct reading *readings; /* one for each file */
	struct retyper *retyper;  /* NULL without --debug-dir */
	input_visitor *visit;
	void *context;
	size_t loaded, skipped, outside_period;
	const char *first_path; /* its unit binds the rest */
	enum unit unit;
};

/* `fd` may be -errno. */
static void read_snapshot(const struct loading *loading, int fd, struct reading *reading)
{
	struct snapshot_request request = { loading->parts, loading->options->since_unix_ns,
					    loading->options->until_unix_ns, "" };

	reading->is_snapshot = true;
	reading->error = fd < 0 ? fd : snapshot_read(fd, &request, &reading->profile);
	if (reading->error)
		reading->problem = str_copy(fd < 0 ? strerror(-fd) : request.problem);
}

/* On any thread. Pipes and perf.data wait for their turn. */
static void read_ahead(void *context, size_t index)
{
	const struct loading *loading = context;
	const struct input_file *file = &loading->files.items[index];

	if (strcmp(file->path, "-") == 0)
		return;
	scoped_fd fd = file->error ?: file_open_regular(-1, file->path);

	if (file->error || file->in_folder || (fd >= 0 && snapshot_is_ours(fd)))
		read_snapshot(loading, fd, &loading->readings[index]);
}

/* A descriptor, or -errno. A named pipe with no writer reads as empty, and does not hold us. */
static int open_stream(const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (!is_stdin)
		fcntl(fd, F_SETFL, 0);
	return fd;
}

static void read_in_turn(const struct loading *loading, const char *path, const char *name,
			 struct reading *reading)
{
	scoped_fd fd = open_stream(path);

	if (fd >= 0 && perf_data_is(fd))
		reading->error = perf_input_read(fd, name, loading->options, &reading->profile);
	else
		read_snapshot(loading, fd, reading);
}

static int check_unit(struct loading *loading, const char *path, const struct profile *profile)
{
	enum unit unit = profile->runs.items[0].unit;

	if (!loading->first_path) {
		loading->first_path = path;
		loading->unit = unit;
	}
	if (unit == loading->unit)
		return 0;
	return fail(
		-EINVAL,
		"%s counts %s and %s counts %s. Different units cannot be added: report on them apart.",
		loading->first_path, word_of(&unit_words, loading->unit), path,
		word_of(&unit_words, unit));
}

/* In a folder, a file that cannot be read costs only itself. */
static int report_failure(struct loading *loading, const char *name, bool in_folder,
			  const struct reading *reading)
{
	const char *cure =
		reading->error == -EACCES ? " A snapshot is private to the user who made it." : "";

	if (!reading->problem)
		return reading->error;
	if (!in_folder)
		return fail(reading->error, "cannot read %s: %s.%s", name, reading->problem, cure);
	/* The agent may have pruned it since we listed the folder. */
	if (reading->error != -ENOENT) {
		log_warning("skipped %s: %s.%s", name, reading->problem, cure);
		loading->skipped++;
	}
	return 0;
}

static int use_file(struct loading *loading, const struct input_file *file, struct reading *reading)
{
	const char *name = strcmp(file->path, "-") ? file->path : "standard input";

	if (!reading->is_snapshot)
		read_in_turn(loading, file->path, name, reading);
	if (reading->error)
		return report_failure(loading, name, file->in_folder, reading);
	if (!reading->profile) {
		loading->outside_period++;
		return 0;
	}
	if (reading->is_snapshot && loading->retyper)
		retyper_apply(loading->retyper, reading->profile);
	loading->loaded++;
	return check_unit(loading, name, reading->profile)
		       ?: loading->visit(loading->context, reading->profile);
}

static void reading_clear(struct reading *reading)
{
	profile_destroy(reading->profile);
	free(reading->problem);
	*reading = (struct reading){ 0 };
}

static int use_files(struct loading *loading)
{
	size_t count = loading->files.count;
	scoped_free struct reading *readings = loading->readings =
		mem_alloc(count, sizeof(*readings));
	struct work_ahead *work = work_ahead_start(count, read_ahead, loading);
	int error = 0;

	for (size_t i = 0; !error && i < count; i++) {
		work_ahead_wait(work, i);
		error = use_file(loading, &loading->files.items[i], &readings[i]);
		reading_clear(&readings[i]);
	}
	work_ahead_stop(work);
	for (size_t i = 0; i < count; i++)
		reading_clear(&readings[i]);
	return error;
}

static int explain_nothing(const struct loading *loading, const char *path)
{
	if (loading->outside_period)
		return fail(
			-ENOENT,
			"no snapshot lies between --since and --until (%zu outside). `--sort time` lists their times.",
			loading->outside_period);
	if (loading->skipped)
		return fail(-EBADMSG, "no snapshot in %s could be read.", path);
	return fail(-ENOENT,
		    "%s holds no snapshots (*" SNAPSHOT_SUFFIX
		    "). `sudo pgbpf --output-dir DIR` saves one.",
		    path);
}

int inputs_each(struct operands paths, const struct input_options *options, unsigned int parts,
		input_visitor *visit, void *context)
{
	struct loading loading = {
		.options = options,
		.parts = parts | (options->debug_dirs.count ? PART_OFFSETS : 0),
		.visit = visit,
		.context = context,
	};

	if (options->until_unix_ns && options->since_unix_ns >= options->until_unix_ns)
		exit(fail(EXIT_USAGE,
			  "--since must be earlier than --until, as in --since 2h --until 1h."));
	if (options->debug_dirs.count)
		loading.retyper =
			retyper_create(options->debug_dirs.items, options->debug_dirs.count);
	loading.files = input_list_create(paths);
	int error = input_list_protect(&loading.files) ?: use_files(&loading);

	retyper_finish(loading.retyper);
	input_list_free(&loading.files);
	if (!error && !loading.loaded)
		return explain_nothing(&loading, paths.items[0]);
	return error;
}

struct merging {
	struct profile *into;
	unsigned int parts;
	const struct filter *filter;
};

static int merge_one(void *context, const struct profile *profile)
{
	const struct merging *merging = context;

	profile_merge(merging->into, profile, merging->parts, merging->filter);
	return 0;
}

int inputs_merge(struct operands paths, const struct input_options *options, unsigned int parts,
		 const struct filter *filter, struct profile **merged)
{
	struct merging merging = { profile_create(), parts, filter };
	int error = inputs_each(paths, options, parts | filter_parts(filter), merge_one, &merging);

	if (error)
		profile_destroy(merging.into);
	*merged = error ? NULL : merging.into;
	return error;
}
