#include "cli/annotate_code.h"
#include "cli/explain.h"
#include "cli/inputs.h"
#include "cli/report_options.h"
#include "cli/saved_inputs.h"
#include "host/presence.h"
#include "util/staged_file.h"

struct settings {
	struct report_options report;
	struct input_options inputs;
	const char *output, *explained;
	text_list source_dirs;
};

static const struct option_spec specs[] = {
	{ "output", 'o', "FILE", "write the report here", OPTION(text, struct settings, output) },
	{ "explain", 0, "SYMBOL+OFFSET",
	  "how that location got its type; SYMBOL alone for its hottest",
	  OPTION(text, struct settings, explained) },
	{ "source-dir", 0, "DIR", "html: show source lines too, sought here first; may be repeated",
	  OPTION(paths, struct settings, source_dirs) },
	{ 0 },
};

/* People pass a page on, so it holds source text only if they ask for that. */
static void read_code(struct annotation *annotation, const void *context)
{
	const struct settings *settings = context;

	annotation_fill(annotation, &settings->inputs, &settings->source_dirs,
			settings->source_dirs.count ? SIZE_MAX : 0);
}

static void add_profile(void *report, const struct profile *profile)
{
	report_add(report, profile);
}

static int write_report(struct settings *settings, struct operands paths)
{
	scoped_staged_file file = { 0 };
	int error = staged_file_open(&file, settings->output)
			    ?: report_options_check(&settings->report, file.stream);

	if (error)
		return error;
	if (settings->explained)
		return explain_inputs(settings->explained, paths, &settings->inputs,
				      &settings->report, file.stream)
			       ?: staged_file_commit(&file);
	struct report *report = report_create(&settings->report);

	error = inputs_each(paths, &settings->inputs, report_parts(report), add_profile, report);
	if (!error)
		report_write(report, file.stream);
	report_destroy(report);
	return error ?: staged_file_commit(&file);
}

static int run(int argc, char **argv)
{
	struct settings settings = { .report = { .read_code = read_code,
						 .code_context = &settings,
						 .add_machine = this_machine_add_to },
				     .inputs.left_out = &settings.report.left_out };
	struct option_group groups[] = {
		{ "Report", report_option_specs, &settings.report },
		{ NULL, specs, &settings },
		{ "Inputs", input_option_specs, &settings.inputs },
		{ 0 },
	};
	struct operands paths = options_parse(&report_command, groups, argc, argv);

	settings.report.inputs = saved_inputs_of(paths, &settings.inputs);
	int status = write_report(&settings, paths);

	saved_inputs_clear(&settings.report.inputs);
	filter_clear(&settings.report.where);
	left_out_clear(&settings.report.left_out);
	vec_free(&settings.inputs.debug_dirs);
	vec_free(&settings.source_dirs);
	return status;
}

static void list_keys(void)
{
	static const char *const topics[] = { "Who", "Code", "Data", "Page", "Access", "Unknown" };

	_Static_assert(ARRAY_SIZE(topics) == TOPIC_COUNT, "each topic needs a title");
	for (enum key_topic topic = 0; topic < TOPIC_COUNT; topic++) {
		printf("  %-8s", topics[topic]);
		for (enum key key = 0; key < KEY_COUNT; key++)
			if (key_infos[key].topic == topic)
				printf(" %s", key_infos[key].name);
		putchar('\n');
	}
	printf("  %-8s", "perf's");
	for (size_t i = 0; i < ARRAY_SIZE(key_aliases); i++)
		printf(" %s", key_aliases[i].name);
	putchar('\n');
}

const struct command report_command = {
	.name = "report",
	.operands = "INPUT...",
	.summary = "print a summary, or one table, of saved profiles",
	.description =
		"Prints a summary, or with --sort one table. An INPUT is a snapshot, a folder of snapshots\n"
		"or a perf.data file. Several are added together, and the summary says what changed among them.\n"
		"\n"
		"Keys for --sort and --where:\n",
	.describe_more = list_keys,
	.examples =
		"  pgbpf report app.pgbpf\n"
		"  pgbpf report app.pgbpf --sort symbol,srcline --where type=order --where page_size=4K\n"
		"  pgbpf report /var/lib/pgbpf --since 6h --sort time,page_size --step 1h\n"
		"  pgbpf report /var/lib/pgbpf --format html -o report.html\n",
	.run = run,
	.least_operands = 1,
	.most_operands = ANY_NUMBER,
};
