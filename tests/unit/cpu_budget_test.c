/* The budget on a made-up clock, and the pause by which a real worker is held to it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/job.h"
#include "symbolize/worker_link.h"
#include "util/clock.h"
#include "util/cpu_budget.h"
#include "worker/worker.h"

#define STEP_NS (50 * NS_PER_MS)
#define ALLOWED_NS (1800 * NS_PER_MS)

enum {
	STEPS_IN_WINDOW = 1200,
	STEPS = 10 * STEPS_IN_WINDOW,
};

struct outcome {
	uint64_t worst_window_ns, done_ns[WORK_KINDS];
	size_t steps_behind;
};

static uint64_t read_used(void *used_ns)
{
	return *(uint64_t *)used_ns;
}

/* Ten minutes in which each kind always wants `wanted_ns` of a step, beside `fixed_ns`. */
static struct outcome run(uint64_t fixed_ns, const uint64_t wanted_ns[WORK_KINDS])
{
	static uint64_t history[STEPS];
	struct outcome outcome = { 0 };
	uint64_t used_ns = 0;
	struct cpu_budget budget = { .window_ns = STEPS_IN_WINDOW * STEP_NS,
				     .allowed_ns = ALLOWED_NS,
				     .used_ns = read_used,
				     .context = &used_ns,
				     .lock = PTHREAD_MUTEX_INITIALIZER };

	for (size_t step = 0; step < STEPS; step++) {
		uint64_t now = 1000 * NS_PER_SECOND + step * STEP_NS;

		used_ns += fixed_ns;
		for (enum work work = 0; work < WORK_KINDS; work++) {
			if (work == WORK_NAMING ? !cpu_budget_allows_naming(&budget, now)
						: !cpu_budget_allows(&budget, work, now))
				continue;
			used_ns += wanted_ns[work];
			outcome.done_ns[work] += wanted_ns[work];
			cpu_budget_charge(&budget, work, now, wanted_ns[work]);
		}
		outcome.steps_behind += cpu_budget_is_behind(&budget, now);
		history[step] = used_ns;
		outcome.worst_window_ns = MAX(
			outcome.worst_window_ns,
			used_ns - (step < STEPS_IN_WINDOW ? 0 : history[step - STEPS_IN_WINDOW]));
	}
	return outcome;
}

static void no_window_passes_the_limit_and_most_of_it_is_used(void **state)
{
	(void)state;
	for (uint64_t learning_ns = 0; learning_ns <= STEP_NS / 2; learning_ns += STEP_NS / 50) {
		struct outcome outcome = run(ALLOWED_NS / STEPS_IN_WINDOW / 8,
					     (uint64_t[WORK_KINDS]){ STEP_NS, learning_ns });

		assert_in_range(outcome.worst_window_ns, 0, ALLOWED_NS);
		assert_true(outcome.done_ns[WORK_NAMING] + outcome.done_ns[WORK_LEARNING] >
			    10 * ALLOWED_NS / 2);
	}
}

static void the_first_window_keeps_room_for_work_that_cannot_wait(void **state)
{
	struct outcome outcome = run(ALLOWED_NS / STEPS_IN_WINDOW / 3,
				     (uint64_t[WORK_KINDS]){ STEP_NS, STEP_NS / 50 });

	(void)state;
	assert_in_range(outcome.worst_window_ns, ALLOWED_NS / 2, ALLOWED_NS);
}

static void work_within_the_limit_never_waits(void **state)
{
	const uint64_t little_ns = ALLOWED_NS / STEPS_IN_WINDOW / 5;
	struct outcome outcome = run(little_ns, (uint64_t[WORK_KINDS]){ little_ns, little_ns });

	(void)state;
	assert_int_equal(outcome.done_ns[WORK_NAMING], STEPS * little_ns);
	assert_int_equal(outcome.done_ns[WORK_LEARNING], STEPS * little_ns);
	assert_int_equal(outcome.steps_behind, 0);
}

static void each_kind_goes_on_though_the_rest_takes_all(void **state)
{
	struct outcome outcome =
		run(STEP_NS, (uint64_t[WORK_KINDS]){ [0 ... WORK_KINDS - 1] = STEP_NS });

	(void)state;
	assert_in_range(outcome.done_ns[WORK_NAMING], ALLOWED_NS * 2, ALLOWED_NS * 3);
	for (enum work work = WORK_LEARNING; work < WORK_KINDS; work++)
		assert_in_range(outcome.done_ns[work], ALLOWED_NS * 8 / 10, ALLOWED_NS * 3 / 2);
}

static void naming_that_is_behind_goes_before_learning(void **state)
{
	struct outcome outcome = run(ALLOWED_NS / STEPS_IN_WINDOW / 8,
				     (uint64_t[WORK_KINDS]){ STEP_NS, STEP_NS / 10 });

	(void)state;
	assert_true(outcome.steps_behind > STEPS / 2);
	assert_true(outcome.done_ns[WORK_NAMING] > 3 * outcome.done_ns[WORK_LEARNING]);
}

static void a_paused_worker_answers_only_once_it_may_go_on(void **state)
{
	struct worker_link link = { .limits = { 60 * NS_PER_SECOND, 60 * NS_PER_SECOND,
						60 * NS_PER_SECOND, 25 },
				    .lock = PTHREAD_MUTEX_INITIALIZER };

	(void)state;
	assert_int_equal(worker_link_begin_job(&link), 0);
	for (int round = 0; round < 2; round++) {
		scoped_message reply = { .fd = -1 };

		assert_int_equal(write(link.pause_fd, "", 1), 1);
		assert_int_equal(
			channel_send(&link.channel,
				     &(struct message){ .kind = MESSAGE_MISSES, .fd = -1 }),
			0);
		assert_int_equal(poll(&(struct pollfd){ link.channel.fd, POLLIN, 0 }, 1, 200), 0);
		assert_int_equal(write(link.pause_fd, "", 1), 1);
		assert_int_equal(channel_receive(&link.channel, &reply), 0);
		assert_int_equal(reply.kind, MESSAGE_RESULT);
	}
	worker_link_stop(&link);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_window_passes_the_limit_and_most_of_it_is_used),
		cmocka_unit_test(the_first_window_keeps_room_for_work_that_cannot_wait),
		cmocka_unit_test(work_within_the_limit_never_waits),
		cmocka_unit_test(each_kind_goes_on_though_the_rest_takes_all),
		cmocka_unit_test(naming_that_is_behind_goes_before_learning),
		cmocka_unit_test(a_paused_worker_answers_only_once_it_may_go_on),
	};

	if (worker_is_requested(argc, argv))
		_exit(worker_main());
	return cmocka_run_group_tests(tests, NULL, NULL);
}
