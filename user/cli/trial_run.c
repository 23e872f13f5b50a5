#include "cli/trial_run.h"

#include <errno.h>
#include <signal.h>

#include "cli/record_loop.h"
#include "host/advice_users.h"
#include "host/link_search.h"
#include "host/promotion.h"
#include "host/split.h"
#include "util/background.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

/* No name is needed, only which instructions are branch targets. */
#define NAMING_NS (3 * NS_PER_SECOND)

enum {
	FREQUENCY_HZ = 3999,
	MOST_CHASE_SAMPLES = 1 << 20,
};

struct session {
	struct trial *trial;
	struct promotion *promotion;
	const struct advice_report *report;
	struct record_loop loop;
	enum trial_phase phase;
	chase_sample_list chases; /* until it is named, `process` is the id in the tally */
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

static void note_chase(void *context, const struct sample *sample, uint32_t tally_id)
{
	struct session *session = context;

	if (sample->key.address_quality == ADDRESS_ESTIMATED && sample->link &&
	    !is_kernel_address(sample->address) && session->chases.count < MOST_CHASE_SAMPLES)
		vec_push(&session->chases, { sample->address, sample->link, tally_id });
}

static void add_phase(struct session *session, struct tally *tally, struct symbolizer *symbolizer)
{
	symbolizer_set_deadline(symbolizer, now_ns() + NAMING_NS);
	scoped_profile *profile = tally_name(tally, symbolizer);
	size_t kept = 0;

	/* Naming retracts the addresses that were taken from the wrong instruction. */
	vec_each(chase, &session->chases) {
		struct profile_row row = tally_row(tally, chase->process);

		chase->process = row.process;
		if (row.facts.address_quality)
			session->chases.items[kept++] = *chase;
	}
	session->chases.count = kept;
	trial_add_phase(session->trial, session->phase, profile, &session->chases);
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
	if (tally)
		add_phase(session, tally, collector_symbolizer(collector));
	tally_destroy(tally);
	collector_destroy(collector);
	return error;
}

static void sample_in_thread(void *context)
{
	struct session *session = context;
	struct collector_options options = {
		targets_now(session),
		.source = { SOURCE_TIMER, .frequency_hz = FREQUENCY_HZ },
		.on_sample = note_chase,
		.context = session,
	};

	session->error =
		options.targets.pids.count
			? sample(session, &options)
			: fail(-ESRCH, "the process ended during the trial. Record again.");
	vec_free(&options.targets.pids);
	vec_free(&session->chases);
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
	vec_each(target, &session->promotion->targets)
		target->has_ended |= !proc_is_running(target->pid);
	return session->error ?: session->loop.signalled_ns ? -EINTR : 0;
}

static bool has_collapsed(const struct promotion *promotion)
{
	vec_each(step, &promotion->steps)
		if (step->collapsed_bytes)
			return true;
	return false;
}

/* Our workers have ended, and only a signal to stop may leave it readable. */
static int stop_fd_of(const struct session *session)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigtimedwait(&child, NULL, &(struct timespec){ 0 });
	return session->loop.signal_fd;
}

static int collapse_and_compare(struct session *session)
{
	struct trial *trial = session->trial;
	int error = promotion_apply(session->promotion, stop_fd_of(session));

	if (error)
		return error;
	if (session->promotion->left_out_bytes[SKIP_INTERRUPTED])
		error = -EINTR;
	else if (has_collapsed(session->promotion))
		error = run_phase(session, PHASE_AFTER);
	else
		trial->outcome = TRIAL_TOO_FEW_COLLAPSED;
	split_apply(session->promotion);
	if (error || trial->outcome != TRIAL_PLANNED)
		return error;
	if (trial_needs_holders(trial) && !link_search(trial, stop_fd_of(session)))
		return -EINTR;
	trial_conclude(trial);
	return 0;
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
	return error == -EINTR ? fail(error, "the trial was interrupted.") : error;
}
