#include <errno.h>

#include "analysis/sharing_merge.h"
#include "cli/inputs.h"
#include "cli/report_options.h"
#include "output/dropped.h"
#include "output/sharing_output.h"
#include "util/log.h"
#include "util/scope.h"

struct c2c_options {
	enum sharing_evidence display;
	uint64_t line_bytes, top;
	struct filter where;
	enum format format;
};

static int option_display(const char *option, const char *text, void *value)
{
	const struct words choices = WORDS([EVIDENCE_HITM] = "hitm", [EVIDENCE_PEER] = "peer");
	int found = word_parse(&choices, option, text);

	if (found < 0)
		return found;
	*(enum sharing_evidence *)value = found;
	return 0;
}

static int option_line_size(const char *option, const char *text, void *value)
{
	uint64_t *bytes = value;

	if (parse_size(text, bytes) || (*bytes != 64 && *bytes != 128))
		return fail(-EINVAL, "%s is 64 or 128, not `%s`.", option, text);
	return 0;
}

static const struct option_spec specs[] = {
	{ "display", 0, "hitm|peer", "the snoops to rank by (default: hitm on x86, peer on Arm)",
	  OPTION(display, struct c2c_options, display) },
	{ "line-size", 0, "64|128", "bytes in a line (default: the recorded machine's)",
	  OPTION(line_size, struct c2c_options, line_bytes) },
	{ "top", 0, "N", "show N lines (default: 5 as text, all as JSON)",
	  OPTION(count, struct c2c_options, top) },
	WHERE_OPTION(struct c2c_options, where),
	FORMAT_OPTION(struct c2c_options, format),
	{ 0 },
};

static int report_sharing(struct bounded_merge *merge, const struct c2c_options *options,
			  const struct left_out *left_out)
{
	sharing_merge_finish(merge);
	const struct profile *profile = merge->profile;
	struct sharing_options wanted = { options->display, options->line_bytes };
	enum unit unit = profile->runs.items[0].unit;
	struct sharing sharing;
	json_t *document = NULL;

	if (!unit_tells_cost(unit))
		return fail(-EINVAL,
			    "%s show no cache-line sharing. "
			    "Record with --source timer, pebs, ibs, spe or marked.",
			    unit == UNIT_FAULTS ? "page faults" : "these events");
	if (unit == UNIT_CPU_TIME && options->display)
		log_warning("--display is ignored: timer samples have no snoops.");
	sharing_find(profile, &wanted, &sharing);
	if (options->format == FORMAT_JSON) {
		document = dropped_add_json(sharing_json(profile, &sharing, options->top),
					    &merge->dropped, profile);
	} else {
		sharing_write_text(profile, &sharing, options->top, stdout);
		dropped_print(&merge->dropped, profile, "lines", stdout);
	}
	left_out_end_result(left_out, document, stdout);
	sharing_free(&sharing);
	return 0;
}

static int run(int argc, char **argv)
{
	struct c2c_options options = { 0 };
	scoped(left_out_clear) struct left_out left_out = { 0 };
	struct input_options inputs = { .left_out = &left_out };
	struct option_group groups[] = {
		{ "Options", specs, &options },
		{ "Inputs", input_option_specs, &inputs },
		{ 0 },
	};
	struct operands paths = options_parse(&c2c_command, groups, argc, argv);
	scoped(bounded_merge_clear) struct bounded_merge merge;

	bounded_merge_init(&merge, &options.where);
	int error = inputs_each(paths, &inputs,
				SHARING_PARTS | filter_parts(&options.where) |
					(options.display ? CHOOSE_PMU : CHOOSE_SNOOPS),
				sharing_merge_add, &merge);

	filter_clear(&options.where);
	vec_free(&inputs.debug_dirs);
	return error ?: report_sharing(&merge, &options, &left_out);
}

const struct command c2c_command = {
	.name = "c2c",
	.operands = "INPUT...",
	.summary = "show contended cache lines: false and true sharing, by field",
	.description =
		"Ranks cache lines by HITMs or peer snoops. With no PMU, it uses timer samples on a\n"
		"line that other CPUs use and write.\n",
	.examples = "sudo pgbpf -d 10 -q -o run.pgbpf -p 1234 && pgbpf c2c run.pgbpf\n"
		    "pgbpf c2c --display peer --line-size 128 perf.data\n",
	.run = run,
	.least_operands = 1,
	.most_operands = ANY_NUMBER,
};
