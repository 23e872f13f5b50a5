#include <errno.h>

#include "cli/inputs.h"
#include "cli/report_options.h"
#include "output/diff_output.h"
#include "util/log.h"
#include "util/scope.h"

struct settings {
	struct report_options report;
	struct input_options inputs; /* its period is the new one */
	uint64_t old_since_unix_ns, old_until_unix_ns;
	bool is_same_work;
};

static const struct option_spec specs[] = {
	{ "sort", 's', "KEYS", "the keys to compare by (comm,type,field,page_size)",
	  OPTION(keys, struct settings, report.sort) },
	WHERE_OPTION(struct settings, report.where),
	{ "top", 0, "N", "only the N largest changes", OPTION(count, struct settings, report.top) },
	{ "same-work", 0, NULL, "each snapshot holds the same work: compare seconds, not cores",
	  OPTION(flag, struct settings, is_same_work) },
	FORMAT_OPTION(struct settings, report.format),
	{ 0 },
};

static const struct option_spec old_period_specs[] = {
	{ "old-since", 0, "TIME", "as --since, for OLD",
	  OPTION(time, struct settings, old_since_unix_ns) },
	{ "old-until", 0, "TIME", "as --until, for OLD",
	  OPTION(time, struct settings, old_until_unix_ns) },
	{ 0 },
};

static bool is_before(uint64_t until_unix_ns, uint64_t since_unix_ns)
{
	return until_unix_ns && until_unix_ns <= since_unix_ns;
}

/* In one folder, the new period starts where the old one ends, unless both times are given. */
static int settle_periods(struct settings *settings, bool is_one_folder)
{
	uint64_t *old_until = &settings->old_until_unix_ns,
		 *since = &settings->inputs.since_unix_ns;

	if (is_one_folder && !*old_until && !*since)
		return fail(
			EXIT_USAGE,
			"diff needs OLD and NEW, or one folder and the time at which its new period starts, as in --since 1h.");
	if (is_one_folder) {
		*old_until = *old_until ?: *since;
		*since = *since ?: *old_until;
	}
	if (is_before(*old_until, settings->old_since_unix_ns))
		return fail(EXIT_USAGE,
			    "--old-since (%s) must be earlier than the end of the old period (%s).",
			    format_time(settings->old_since_unix_ns).text,
			    format_time(*old_until).text);
	if (is_one_folder && !is_before(*old_until, *since) &&
	    !is_before(settings->inputs.until_unix_ns, settings->old_since_unix_ns))
		return fail(
			EXIT_USAGE,
			"the two periods overlap, so some snapshots would be compared with themselves. Make --old-until (%s) no later than --since (%s).",
			format_time(*old_until).text, format_time(*since).text);
	return 0;
}

static void add_profile(void *side, const struct profile *profile)
{
	diff_side_add(side, profile);
}

static int load(char *path, const struct input_options *options, struct diff_side *side)
{
	return inputs_each((struct operands){ (char *[]){ path, NULL }, 1 }, options,
			   diff_side_parts(side), add_profile, side);
}

static int load_sides(struct operands paths, struct settings *settings, struct diff_side *old,
		      struct diff_side *new)
{
	struct left_out *left_out = settings->inputs.left_out = &settings->report.left_out;
	struct input_options earlier = settings->inputs;

	earlier.since_unix_ns = settings->old_since_unix_ns;
	earlier.until_unix_ns = settings->old_until_unix_ns;
	int error = load(paths.items[0], &earlier, old);

	if (paths.count == 2)
		return error ?: load(paths.items[1], &settings->inputs, new);
	/* The second reading finds these again, and each period lies outside the other. */
	left_out_forget(left_out, OMISSION_UNREADABLE);
	left_out_forget(left_out, OMISSION_OTHER_NAME);
	left_out_forget(left_out, OMISSION_FOLDER);
	error = error ?: load(paths.items[0], &settings->inputs, new);
	left_out_forget(left_out, OMISSION_OUTSIDE_PERIOD);
	return error;
}

static int check_units(const struct query *old, const struct query *new, struct operands paths)
{
	if (old->runs.unit == new->runs.unit)
		return 0;
	return fail(
		-EINVAL,
		"cannot compare %s, which counts %s, with %s, which counts %s. Record both with the same --source.",
		paths.count == 2 ? paths.items[0] : "the old period",
		word_of(&unit_words, old->runs.unit), paths.items[1] ?: "the new one",
		word_of(&unit_words, new->runs.unit));
}

static int compare(struct operands paths, struct settings *settings)
{
	const struct report_options *report = &settings->report;
	struct key_list keys = report->sort.count
				       ? report->sort
				       : KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_PAGE_SIZE);
	scoped(diff_side_clear) struct diff_side old;
	scoped(diff_side_clear) struct diff_side new;

	diff_side_init(&old, keys, &report->where);
	diff_side_init(&new, keys, &report->where);
	int error =
		load_sides(paths, settings, &old, &new) ?: check_units(old.rows, new.rows, paths);

	if (error)
		return error;
	scoped(diff_clear) struct diff diff = diff_compare(&old, &new, settings->is_same_work);

	if (report->format == FORMAT_JSON)
		diff_write_json(&diff, report, stdout);
	else
		diff_write_text(&diff, report, stdout);
	return 0;
}

static int run(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct option_group groups[] = {
		{ "Options", specs, &settings },
		{ "Inputs (--since and --until are for NEW)", old_period_specs, &settings },
		{ NULL, input_option_specs, &settings.inputs },
		{ 0 },
	};
	struct operands paths = options_parse(&diff_command, groups, argc, argv);
	int error = settle_periods(&settings, paths.count == 1) ?: compare(paths, &settings);

	left_out_clear(&settings.report.left_out);
	filter_clear(&settings.report.where);
	vec_free(&settings.inputs.debug_dirs);
	return error;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "OLD [NEW]",
	.summary = "compare the CPU time and shares of two profiles",
	.description =
		"OLD and NEW are each a snapshot, a folder of them, or a perf.data file. With one folder,\n"
		"two of its periods are compared. Whole commands are compared by their seconds of CPU\n"
		"time, and windows of time by the cores in use. Noise is marked as such.\n",
	.examples = "  pgbpf diff before.pgbpf after.pgbpf --sort type,page_size\n"
		    "  pgbpf diff monday/ tuesday/ --sort symbol --where comm=orderd\n"
		    "  pgbpf diff /var/lib/pgbpf --old-since 2h --since 1h\n",
	.run = run,
	.least_operands = 1,
	.most_operands = 2,
};
