#include "cli/trial_run.h"

#include <errno.h>
#include <signal.h>

#include "cli/record_loop.h"
#include "host/promotion.h"
#include "host/promotion_targets.h"
#include "host/split.h"
#include "util/background.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

/* No name is needed, only which instructions are branch targets. */
#define NAMING_NS (3 * NS_PER_SECOND)

enum {
	FREQUENCY_HZ = 1999
};

struct session {
	struct trial *trial;
	struct promotion *promotion;
	const struct advice_report *report;
	struct record_loop loop;
	enum trial_phase phase;
	int error;
};

/* Children that are yet to come will share a segment, and none of a process's own memory. */
static struct targets targets_now(const struct session *session)
{
	struct targets targets = { .no_children = true };
	pid_list pids = { 0 };

	vec_each(target, &session->promotion->targets) {
		vec_each(advice, &target->advice) {
			targets.no_children &= !(*advice)->object;
			if ((*advice)->object)
				advice_add_live_pids(session->report, *advice, &pids);
		}
		if (!target->refusal && proc_is_running(target->pid))
			vec_push(&pids, target->pid);
	}
	vec_each(pid, &pids)
		vec_push(&targets.pids, *pid);
	vec_free(&pids);
	return targets;
}

static int sample(struct session *session, const struct collector_options *options)
{
	struct collector *collector;
	struct tally *tally = NULL;
	int error = collector_start(options, &collector);

	if (error)
		return error;
	error = record_loop_run(&session->loop, collector);
	collector_stop(collector);
	record_loop_show(&session->loop, NULL);
	if (!error && !session->loop.signalled_ns)
		error = collector_cut(collector, &tally);
	if (tally) {
		symbolizer_set_deadline(collector_symbolizer(collector), now_ns() + NAMING_NS);
		scoped_profile *profile = tally_name(tally, collector_symbolizer(collector));

		trial_add_phase(session->trial, session->phase, profile);
	}
	tally_destroy(tally);
	collector_destroy(collector);
	return error;
}

static void sample_in_thread(void *context)
{
	struct session *session = context;
	struct collector_options options = {
		targets_now(session), .source = { SOURCE_TIMER, .frequency_hz = FREQUENCY_HZ }
	};

	session->error =
		options.targets.pids.count
			? sample(session, &options)
			: fail(-ESRCH, "the process ended during the trial. Record again.");
	vec_free(&options.targets.pids);
}

/* A collector's thread gives up the capabilities that collapsing and splitting take. */
static int run_phase(struct session *session, enum trial_phase phase)
{
	struct background *thread;
	int error = background_create(sample_in_thread, session, &thread);

	if (error)
		return error;
	log_debug("the trial's phase %d begins", phase + 1);
	session->phase = phase;
	background_start(thread);
	background_finish(thread, true);
	background_destroy(thread);
	if (!session->error && session->loop.signalled_ns)
		return fail(-EINTR, "the trial was interrupted.");
	return session->error;
}

static bool has_collapsed(const struct promotion *promotion)
{
	vec_each(step, &promotion->steps)
		if (step->collapsed_bytes)
			return true;
	return false;
}

static int collapse_and_compare(struct session *session)
{
	sigset_t child;

	/* A worker has ended, and only a signal to stop may leave the descriptor readable. */
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigtimedwait(&child, NULL, &(struct timespec){ 0 });
	int error = promotion_apply(session->promotion, session->loop.signal_fd);

	if (error)
		return error;
	if (session->promotion->left_out_bytes[SKIP_INTERRUPTED])
		error = fail(-EINTR, "the trial was interrupted.");
	else if (has_collapsed(session->promotion))
		error = run_phase(session, PHASE_AFTER);
	else
		session->trial->outcome = TRIAL_TOO_FEW_COLLAPSED;
	split_apply(session->promotion);
	return error;
}

int trial_run(struct trial *trial, struct promotion *promotion, const struct advice_report *report)
{
	struct session session = { trial, promotion, report,
				   .loop = { trial->phase_ns, isatty(STDERR_FILENO),
					     .signal_fd = -1 } };

	if (!promotion->steps.count) {
		trial->outcome = TRIAL_TOO_FEW_REGIONS;
		return 0;
	}
	int error = promotion_check_kernel() ?: record_loop_catch_signals(&session.loop) ?: run_phase(&session, PHASE_BEFORE);

	if (!error && trial->outcome == TRIAL_PLANNED)
		error = collapse_and_compare(&session);
	if (error == -EINTR || (error && promotion->applied))
		trial->outcome = TRIAL_INTERRUPTED;
	fd_drop(&session.loop.signal_fd);
	return error;
}
