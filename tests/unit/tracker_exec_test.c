/* An exec is one new process, whenever its samples fall. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "process/tracker_internal.h"

enum {
	PID = 1 << 23, /* no process has such a pid */
	OLD = 7,
	NEW = 8,
};

static uint64_t meet(struct tracker *tracker, uint32_t instance, bool is_in_exec, uint64_t time_ns)
{
	tracker_meet(tracker, &(struct first_sight){ PID, instance, "program", .time_ns = time_ns,
						     .facts.is_in_exec = is_in_exec });
	return tracker_find(tracker, PID, time_ns)->id;
}

static void a_sample_between_the_announcement_and_the_count_starts_nothing(void **state)
{
	tracker_comm(*state, PID, "program", true, 10);
	uint64_t announced = meet(*state, OLD, true, 11);

	assert_int_equal(meet(*state, NEW, true, 12), announced);
	assert_int_equal(meet(*state, NEW, false, 13), announced);
}

static void an_exec_that_was_not_announced_is_noticed_once(void **state)
{
	tracker_comm(*state, PID, "program", true, 10);
	uint64_t before = meet(*state, OLD, false, 11), after = meet(*state, NEW, true, 12);

	assert_int_not_equal(after, before);
	assert_int_equal(meet(*state, NEW, false, 13), after);
}

static int set_up(void **state)
{
	*state = tracker_create(true);
	return 0;
}

static int tear_down(void **state)
{
	tracker_destroy(*state);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_sample_between_the_announcement_and_the_count_starts_nothing, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(an_exec_that_was_not_announced_is_noticed_once,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
