#include <errno.h>

#include "cli/inputs.h"
#include "cli/report_options.h"
#include "host/calibration.h"
#include "host/presence.h"
#include "host/promotion.h"
#include "output/promotion_output.h"
#include "profile/busiest.h"
#include "util/log.h"
#include "util/scope.h"

struct promote_options {
	uint64_t budget_bytes, pid;
	bool yes;
	enum format format;
};

static const struct option_spec specs[] = {
	{ "budget", 0, "SIZE", "the most memory to collapse (default: all that is advised)",
	  OPTION(size, struct promote_options, budget_bytes) },
	{ "pid", 'p', "PID", "only this process (default: each with advice)",
	  OPTION(count, struct promote_options, pid) },
	{ "yes", 'y', NULL, "do it; without this, only print the plan",
	  OPTION(flag, struct promote_options, yes) },
	FORMAT_OPTION(struct promote_options, format),
	{ 0 },
};

static int load(struct operands paths, uint64_t pid, struct bounded_merge *busiest,
		struct left_out *left_out)
{
	scoped_free char *condition = str_format("pid=%llu", (unsigned long long)pid);
	struct input_options input = { .left_out = left_out };
	struct filter filter = { 0 };
	int error = pid ? filter_add(&filter, condition) : 0;

	bounded_merge_init(busiest, &filter);
	error = error ?: inputs_each(paths, &input, BUSIEST_PARTS, busiest_add, busiest);
	busiest_finish(busiest);
	filter_clear(&filter);
	if (!error && pid && !busiest->profile->rows.count)
		return fail(
			-ESRCH,
			"%s has no samples with %s. `pgbpf report --sort pid,comm` lists its processes.",
			paths.items[0], condition);
	return error ?: promotion_check_boot(busiest->profile);
}

static int log_refusals(const struct promotion *promotion)
{
	int error = 0;

	vec_each(target, &promotion->targets)
		if (target->refusal)
			error = fail(-ESRCH, "not promoting pid %u: %s.",
				     target->process->process->pid, target->refusal);
	return error;
}

static int log_failures(const struct promotion *promotion)
{
	int error = 0;

	vec_each(step, &promotion->steps)
		if (step->error && step->error != error)
			error = fail(step->error, "the kernel refused memory of pid %u: %s.",
				     promotion->targets.items[step->target].process->process->pid,
				     promotion_error_text(step->error));
	return error;
}

static int promote(const struct advice_report *report, const struct promote_options *options,
		   const struct left_out *left_out)
{
	scoped(promotion_deinit) struct promotion promotion;
	json_t *document = NULL;
	int refused, error;

	promotion_plan(&promotion, report, options->budget_bytes);
	refused = log_refusals(&promotion);
	error = options->yes ? promotion_apply(&promotion) : 0;
	if (error)
		return error;
	if (options->format == FORMAT_JSON)
		document = promotion_json(report, &promotion);
	else if (promotion.steps.count || !refused)
		promotion_write_text(stdout, report, &promotion);
	left_out_end_result(left_out, document, stdout);
	fflush(stdout);
	return log_failures(&promotion) ?: refused;
}

static int run(int argc, char **argv)
{
	struct promote_options options = { .budget_bytes = UINT64_MAX };
	struct option_group groups[] = { { "Options", specs, &options }, { 0 } };
	struct operands paths = options_parse(&promote_command, groups, argc, argv);
	scoped(bounded_merge_clear) struct bounded_merge busiest;
	scoped(left_out_clear) struct left_out left_out = { 0 };
	struct advice_report report;
	int error = load(paths, options.pid, &busiest, &left_out);

	if (error)
		return error;
	if (busiest.dropped.samples)
		log_note(
			"to save memory, the plan covers only %u processes. --pid finds any other.",
			busiest.profile->processes.count);
	calibration_add_to(busiest.profile);
	presence_add_to(busiest.profile);
	advice_report_init(&report, busiest.profile);
	error = promote(&report, &options, &left_out);
	advice_report_deinit(&report);
	return error;
}

const struct command promote_command = {
	.name = "promote",
	.operands = "INPUT",
	.summary = "move the advised memory of live processes to huge pages",
	.description =
		"Collapses the ranges that `pgbpf advise` would promote, hottest first, with no restart.\n"
		"The snapshot must be of this boot, and its processes must still run.\n"
		"It leaves sparse and copy-on-write memory alone, adds at most a tenth to a process's\n"
		"memory, and keeps headroom in the machine and under each cgroup's limit.\n",
	.examples = "  sudo pgbpf promote app.pgbpf                       print the plan\n"
		    "  sudo pgbpf promote app.pgbpf --budget 512M --yes   carry it out\n",
	.run = run,
	.least_operands = 1,
	.most_operands = 1,
};
