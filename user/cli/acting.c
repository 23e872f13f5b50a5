#include "cli/acting.h"

#include <errno.h>

#include "cli/inputs.h"
#include "cli/trial_run.h"
#include "host/calibration.h"
#include "host/presence.h"
#include "host/promotion.h"
#include "host/split.h"
#include "output/promotion_output.h"
#include "output/trial_output.h"
#include "profile/busiest.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

const struct option_spec acting_option_specs[] = {
	{ "where", 0, "KEY=VALUE",
	  "only these processes: by service, pid, comm, cgroup, container, pod or host",
	  OPTION(where, struct acting_options, where) },
	{ "pid", 'p', "PID", "only memory that this process uses, judged by all its users",
	  OPTION(count, struct acting_options, pid) },
	{ "budget", 0, "SIZE", "the most memory to act on (default: all that is advised)",
	  OPTION(size, struct acting_options, budget_bytes) },
	{ "yes", 'y', NULL, "do it; without this, only print the plan",
	  OPTION(flag, struct acting_options, yes) },
	FORMAT_OPTION(struct acting_options, format),
	{ 0 },
};

static int merge(struct operands paths, const struct filter *where, struct bounded_merge *busiest,
		 struct left_out *left_out)
{
	struct input_options input = { .left_out = left_out };

	bounded_merge_clear(busiest);
	bounded_merge_init(busiest, where);
	int error = promotion_read_boot(busiest->boot_id)
			    ?: inputs_each(paths, &input, BUSIEST_PARTS, busiest_add, busiest);

	busiest_finish(busiest);
	return error ?: promotion_check_boot(busiest->profile, busiest->boot_id);
}

static bool has_process(const struct profile *profile, uint64_t pid)
{
	table_each(const struct profile_process, process, &profile->processes)
		if (process->pid == pid || process->founder_pid == pid)
			return true;
	return false;
}

/* --pid is no filter, as the other users' samples count too, unless there are too many to keep. */
static int load(struct operands paths, struct acting_options *options,
		struct bounded_merge *busiest, struct left_out *left_out)
{
	scoped_free char *condition = str_format("pid=%llu", (unsigned long long)options->pid);
	int error = merge(paths, &options->where, busiest, left_out);

	if (error)
		return error;
	if (options->pid && busiest->dropped.samples &&
	    !has_process(busiest->profile, options->pid))
		error = filter_add(&options->where, condition)
				?: merge(paths, &options->where, busiest, NULL);
	else if (busiest->dropped.samples)
		log_note(
			"to save memory, the plan covers only %u processes. --where or --pid finds any other.",
			busiest->profile->processes.count);
	if (!error && options->where.conditions.count && !busiest->profile->rows.count)
		return fail(
			-ESRCH,
			"%s has no samples of such a process. `pgbpf report --sort service,pid,comm` lists its processes.",
			paths.items[0]);
	return error;
}

static int log_refusals(const struct promotion *promotion)
{
	int error = 0;

	vec_each(target, &promotion->targets)
		if (target->refusal)
			error = fail(-ESRCH, "not %s pid %u: %s.",
				     action_only_splits(promotion->request.action) ? "demoting"
										   : "promoting",
				     target->pid, target->refusal);
	return error;
}

static int log_failures(const struct promotion *promotion)
{
	int error = 0, split_error = 0;

	vec_each(step, &promotion->steps) {
		uint32_t pid = promotion->targets.items[step->target].pid;

		if (step->error && step->error != error)
			error = fail(step->error, "the kernel refused memory of pid %u: %s.", pid,
				     promotion_error_text(step->error));
		if (step->split_error && step->split_error != split_error)
			split_error =
				fail(step->split_error, "huge pages of pid %u were not split: %s.",
				     pid, split_error_text(step->split_error));
	}
	return error ?: split_error;
}

static int carry_out(const struct advice_report *report, struct promotion *promotion,
		     struct trial *trial)
{
	if (promotion->request.action == ACTION_TRIAL)
		return trial_run(trial, promotion, report);
	if (promotion->request.action == ACTION_PROMOTE)
		return promotion_apply(promotion, -1);
	split_apply(promotion);
	return 0;
}

static void write_result(const struct promotion *promotion, const struct trial *trial,
			 enum format format, const struct left_out *left_out, bool is_refused)
{
	bool is_trial = promotion->request.action == ACTION_TRIAL;
	json_t *document = NULL;

	if (format == FORMAT_JSON)
		document = is_trial ? trial_json(trial, promotion) : promotion_json(promotion);
	else if (is_trial && (promotion->steps.count || !is_refused))
		trial_write_text(stdout, trial, promotion);
	else if (promotion->steps.count || !is_refused)
		promotion_write_text(stdout, promotion);
	left_out_end_result(left_out, document, stdout);
	fflush(stdout);
}

static int act(enum promotion_action action, const struct advice_report *report,
	       const struct acting_options *options, const struct left_out *left_out)
{
	scoped(promotion_deinit) struct promotion promotion;
	scoped(trial_deinit) struct trial trial = { 0 };

	promotion_plan(&promotion, report,
		       (struct promotion_request){ action, options->budget_bytes ?: UINT64_MAX,
						   options->pid, options->takes_sampled });
	if (options->pid && !promotion.targets.count &&
	    !has_process(report->heat.profile, options->pid))
		return fail(
			-ESRCH,
			"there are no samples with pid=%llu, and it maps no advised memory. `pgbpf report --sort pid,comm` lists the processes.",
			(unsigned long long)options->pid);
	int refused = log_refusals(&promotion);

	if (action == ACTION_TRIAL)
		trial_init(&trial, &promotion, options->phase_ns, now_ns());
	int error = options->yes ? carry_out(report, &promotion, &trial) : 0;

	/* What was changed is reported, even if the rest failed. */
	if (!error || promotion.applied || trial.outcome == TRIAL_INTERRUPTED)
		write_result(&promotion, &trial, options->format, left_out, refused);
	return log_failures(&promotion) ?: error ?: refused;
}

int acting_run(enum promotion_action action, struct acting_options *options, struct operands paths)
{
	scoped(bounded_merge_clear) struct bounded_merge busiest = { 0 };
	scoped(left_out_clear) struct left_out left_out = { 0 };
	struct advice_report report;
	int error = options->pid > INT32_MAX
			    ? fail(EXIT_USAGE, "--pid is too large for a pid. `ps` lists them.")
			    : where_check_whole_processes(&options->where)
				      ?: load(paths, options, &busiest, &left_out);

	if (!error) {
		/* Each process takes two, and a server may have thousands. */
		file_allow_many_descriptors();
		calibration_add_to(busiest.profile);
		presence_add_to(busiest.profile);
		advice_report_init(&report, busiest.profile);
		error = act(action, &report, options, &left_out);
		advice_report_deinit(&report);
	}
	filter_clear(&options->where);
	return error;
}
