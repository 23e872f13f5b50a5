#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/perf_input.h"
#include "profile/merge.h"
#include "profile/snapshot.h"
#include "resolve/retype.h"
#include "source/perf_data.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	DEEPEST_FOLDER = 8
};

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

struct loading {
	const struct input_options *options;
	struct snapshot_request request;
	struct retyper *retyper; /* NULL without --debug-dir */
	input_visitor *visit;
	void *context;
	size_t loaded, skipped, outside_period;
	char *first_path; /* its unit binds the rest */
	enum unit unit;
};

/* NULL if it lies outside the period. */
static int read_profile(struct loading *loading, int fd, struct profile **profile)
{
	int error = snapshot_read(fd, &loading->request, profile);

	if (!error && *profile && loading->retyper)
		retyper_apply(loading->retyper, *profile);
	return error;
}

static int check_unit(struct loading *loading, const char *path, const struct profile *profile)
{
	enum unit unit = profile->runs.items[0].unit;

	if (!loading->first_path) {
		loading->first_path = str_copy(path);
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

/* `fd` may be -errno. In a folder, a file that cannot be read costs only itself. */
static int load_file(struct loading *loading, const char *path, int fd, bool in_folder)
{
	scoped_profile *profile = NULL;
	bool is_perf_data = fd >= 0 && !in_folder && perf_data_is(fd);
	int error = is_perf_data ? perf_input_read(fd, path, loading->options, &profile)
		    : fd < 0	 ? fd
				 : read_profile(loading, fd, &profile);
	const char *problem = fd < 0 ? strerror(-fd) : loading->request.problem;
	const char *cure = fd == -EACCES ? " A snapshot is private to the user who made it." : "";

	if (error && is_perf_data)
		return error;
	if (error && !in_folder)
		return fail(error, "cannot read %s: %s.%s", path, problem, cure);
	if (error) {
		log_warning("skipped %s: %s.%s", path, problem, cure);
		loading->skipped++;
		return 0;
	}
	if (!profile) {
		loading->outside_period++;
		return 0;
	}
	loading->loaded++;
	return check_unit(loading, path, profile) ?: loading->visit(loading->context, profile);
}

static bool has_snapshot_name(const FTSENT *entry)
{
	const char *dot = strrchr(entry->fts_name, '.');

	return dot && entry->fts_name[0] != '.' && strcmp(dot, SNAPSHOT_SUFFIX) == 0;
}

static int load_entry(struct loading *loading, FTS *walk, FTSENT *entry)
{
	if (entry->fts_info == FTS_D && entry->fts_level &&
	    (entry->fts_name[0] == '.' || entry->fts_level > DEEPEST_FOLDER))
		fts_set(walk, entry, FTS_SKIP);
	if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
		return load_file(loading, entry->fts_path, -entry->fts_errno, entry->fts_level > 0);
	if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || !has_snapshot_name(entry))
		return 0;
	scoped_fd fd = file_open_regular(-1, entry->fts_path);

	/* The agent may have pruned it since we listed the folder. */
	return fd == -ENOENT ? 0 : load_file(loading, entry->fts_path, fd, true);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int load_folder(struct loading *loading, char *path)
{
	FTS *walk =
		fts_open((char *[]){ path, NULL },
			 FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, compare_entries);
	int error = 0;

	if (!walk)
		return load_file(loading, path, -errno, false);
	for (FTSENT *entry; !error && (entry = fts_read(walk));)
		error = load_entry(loading, walk, entry);
	fts_close(walk);
	return error;
}

static int load_path(struct loading *loading, char *path)
{
	struct stat status;

	if (strcmp(path, "-") == 0)
		return load_file(loading, "standard input", STDIN_FILENO, false);
	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return load_folder(loading, path);
	/* A named pipe with no writer reads as empty, and does not hold us for ever. */
	scoped_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return load_file(loading, path, -errno, false);
	fcntl(fd, F_SETFL, 0);
	return load_file(loading, path, fd, false);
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
		.request = { parts, options->since_unix_ns, options->until_unix_ns, "" },
		.visit = visit,
		.context = context,
	};
	int error = 0;

	if (options->until_unix_ns && options->since_unix_ns >= options->until_unix_ns)
		exit(fail(EXIT_USAGE,
			  "--since must be earlier than --until, as in --since 2h --until 1h."));
	if (options->debug_dirs.count)
		loading.retyper =
			retyper_create(options->debug_dirs.items, options->debug_dirs.count);
	for (int i = 0; !error && i < paths.count; i++)
		error = load_path(&loading, paths.items[i]);
	retyper_finish(loading.retyper);
	free(loading.first_path);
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
