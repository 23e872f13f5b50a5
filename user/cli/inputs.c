#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/input_list.h"
#include "cli/input_survey.h"
#include "cli/perf_input.h"
#include "perfdata/perf_data.h"
#include "profile/pmu.h"
#include "profile/snapshot.h"
#include "symbolize/retype.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"
#include "util/work_ahead.h"

const struct option_spec input_option_specs[] = {
	{ "since", 0, "TIME",
	  "only snapshots from this time on: 2h (ago), 09:00, yesterday, a date",
	  OPTION(time, struct input_options, since_unix_ns) },
	{ "until", 0, "TIME", "only snapshots before this time",
	  OPTION(time, struct input_options, until_unix_ns) },
	{ "debug-dir", 0, "DIR", "look for executables and debug files here; may be repeated",
	  OPTION(paths, struct input_options, debug_dirs) },
	{ "debuginfod", 0, NULL, "download debug files from the distribution's servers",
	  OPTION(flag, struct input_options, debuginfod) },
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

/* What no two recordings share. */
struct run_seen {
	uint64_t machine_hash, start_unix_ns, duration_ns, taken;

	const char *name;
};

struct loading {
	const struct input_options *options;
	unsigned int parts;
	input_list files;
	struct reading *readings; /* one for each file */
	struct retyper *retyper;  /* NULL without --debug-dir or --debuginfod */
	input_visitor *visit;
	void *context;
	size_t loaded;
	struct left_out *left_out;
	struct table runs_seen; /* of struct run_seen */
	struct input_unit usual;
	const char *of_loads, *of_stores; /* the first inputs whose accesses are those */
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

	loading->readings[index].is_snapshot = file->is_outside_period;
	if (file->is_outside_period || strcmp(file->path, "-") == 0)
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

__attribute__((format(printf, 4, 5))) static int
leave_out(struct loading *loading, enum omission reason, const char *name, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	scoped_free char *cause = str_vformat(format, arguments);
	va_end(arguments);
	left_out_add(loading->left_out, reason, name, cause);
	return 0;
}

static int refuse_unit(struct loading *loading, const char *name, bool in_folder, enum unit unit)
{
	const char *usual = word_of(&unit_words, loading->usual.unit),
		   *odd = word_of(&unit_words, unit);

	if (loading->usual.is_beside && unit == UNIT_CPU_TIME)
		return leave_out(loading, OMISSION_OTHER_UNIT, name,
				 "it has no samples of a PMU, and these shares are of those");
	if (in_folder)
		return leave_out(loading, OMISSION_OTHER_UNIT, name,
				 "it counts %s, which cannot be added to %s. Report on it apart",
				 odd, usual);
	return fail(
		-EINVAL,
		"%s counts %s and %s counts %s. Different units cannot be added: report on them apart.",
		loading->usual.path, usual, name, odd);
}

static int check_rates(struct loading *loading, const char *name, const struct profile_run *run)
{
	const char **first = run->is_of_stores ? &loading->of_stores : &loading->of_loads;

	*first = *first ?: name;
	/* Snoops go by samples, not by weight. */
	if (!loading->of_loads || !loading->of_stores ||
	    loading->parts & (CHOOSE_STORES | CHOOSE_SNOOPS))
		return 0;
	return fail(
		-EINVAL,
		"%s counts only stores, at a rate that does not compare with that of %s. Report on them apart, or add --where op=store.",
		loading->of_stores, loading->of_loads);
}

/* In a folder, a file that cannot be read costs only itself. */
static int report_failure(struct loading *loading, const char *name, bool in_folder,
			  const struct reading *reading)
{
	const char *cure =
		reading->error == -EACCES ? ". A snapshot is private to the user who made it" : "";
	struct stat link;

	if (!reading->problem)
		return reading->error;
	if (!in_folder)
		return fail(reading->error, "cannot read %s: %s%s.", name, reading->problem, cure);
	/* The agent may have pruned it since we listed the folder. */
	if (reading->error == -ENOENT && lstat(name, &link))
		return 0;
	return leave_out(loading, OMISSION_UNREADABLE, name, "%s%s", reading->problem, cure);
}

/* The earlier input that this is a copy of, or NULL. Only a boot id makes that certain. */
static const char *find_original(struct loading *loading, const char *name,
				 const struct profile *profile)
{
	const struct profile_run *run = profile->runs.items;
	const char *boot_id = profile_text(profile, run->boot_id) ?: "";
	scoped_free char *machine =
		str_format("%s %s", boot_id, profile_text(profile, run->host) ?: "");
	struct run_seen key = { str_hash(machine, 0), run->start_unix_ns, run->duration_ns,
				run->taken, name };
	const struct run_seen *first =
		table_at(&loading->runs_seen, table_intern(&loading->runs_seen, &key));

	return *boot_id && first->name != name ? first->name : NULL;
}

static int use_file(struct loading *loading, const struct input_file *file, struct reading *reading)
{
	const char *name = strcmp(file->path, "-") ? file->path : "standard input";

	if (!reading->is_snapshot)
		read_in_turn(loading, file->path, name, reading);
	if (reading->error)
		return report_failure(loading, name, file->in_folder, reading);
	if (!reading->profile)
		return leave_out(loading, OMISSION_OUTSIDE_PERIOD, name,
				 "it lies outside --since and --until");
	profile_choose_samples(reading->profile, loading->parts);
	const struct profile_run *run = reading->profile->runs.items;
	enum unit unit = run->unit;

	if (!loading->usual.path)
		loading->usual = (struct input_unit){ name, unit, run->is_from_beside };
	if (unit != loading->usual.unit)
		return refuse_unit(loading, name, file->in_folder, unit);
	if (check_rates(loading, name, run))
		return -EINVAL;
	const char *original = find_original(loading, name, reading->profile);

	if (original)
		return leave_out(loading, OMISSION_COPY, name, "it is a copy of %s", original);
	if (reading->is_snapshot && loading->retyper)
		retyper_apply(loading->retyper, reading->profile);
	loading->loaded++;
	left_out_add_losses(loading->left_out, reading->profile, loading->parts);
	loading->visit(loading->context, reading->profile);
	return 0;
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
	const struct omitted *omitted = loading->left_out->by_reason;
	uint64_t since = loading->options->since_unix_ns, until = loading->options->until_unix_ns;

	if (omitted[OMISSION_OUTSIDE_PERIOD].count)
		return fail(
			-ENOENT,
			"no snapshot lies between %s and %s (%zu outside). `--sort time` lists their times.",
			since ? format_time(since).text : "the start",
			until ? format_time(until).text : "the end",
			omitted[OMISSION_OUTSIDE_PERIOD].count);
	if (omitted[OMISSION_UNREADABLE].count)
		return fail(-EBADMSG, "no snapshot in %s could be read.", path);
	return fail(-ENOENT,
		    "%s holds no snapshots (*" SNAPSHOT_SUFFIX
		    "). `sudo pgbpf --output-dir DIR` saves one.",
		    path);
}

int inputs_each(struct operands paths, const struct input_options *options, unsigned int parts,
		input_visitor *visit, void *context)
{
	scoped(left_out_clear) struct left_out left_out = { 0 };
	struct symbolizer_options naming = input_naming(options);
	bool retypes = naming.debug_dir_count || naming.debuginfod;
	struct loading loading = {
		.options = options,
		.parts = parts | (retypes ? PART_OFFSETS : 0),
		.visit = visit,
		.context = context,
		.left_out = &left_out,
		.runs_seen = TABLE(struct run_seen, name),
	};

	if (options->until_unix_ns && options->since_unix_ns >= options->until_unix_ns)
		exit(fail(
			EXIT_USAGE,
			"--since (%s) must be earlier than --until (%s), as in --since 2h --until 1h.",
			format_time(options->since_unix_ns).text,
			format_time(options->until_unix_ns).text));
	if (retypes)
		loading.retyper = retyper_create(&naming);
	loading.files = input_list_create(paths, loading.left_out);
	loading.usual =
		input_survey(&loading.files, options->since_unix_ns, options->until_unix_ns, parts);
	if (loading.usual.is_beside || parts & CHOOSE_PMU)
		loading.parts |= CHOOSE_PMU | PART_PMU;
	int error = input_list_protect(&loading.files) ?: use_files(&loading);

	left_out_log(&left_out);
	if (options->left_out)
		left_out_merge(options->left_out, &left_out);
	retyper_finish(loading.retyper);
	table_clear(&loading.runs_seen);
	input_list_free(&loading.files);
	if (!error && !loading.loaded)
		return explain_nothing(&loading, paths.items[0]);
	return error;
}
