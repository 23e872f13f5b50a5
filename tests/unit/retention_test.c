/* Weeks in the life of a folder that cron fills each hour, with reboots and a clock that jumps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "agent/retention.h"
#include "util/clock.h"

#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)
#define WEEK (7 * DAY)
#define A_WEEK_OF_RUNS (7 * 24 + 1)

struct machine {
	struct retention limits;
	struct journal journal;
	struct clocks now;
	int boots;
};

static void reboot(struct machine *machine, int64_t wall_gap)
{
	snprintf(machine->now.boot_id, sizeof(machine->now.boot_id), "boot-%d", ++machine->boots);
	machine->now.uptime = 0;
	machine->now.wall += wall_gap;
}

static struct machine new_machine(struct retention limits)
{
	struct machine machine = { .limits = limits, .now.wall = 1800000000 };

	reboot(&machine, 0);
	machine.journal.clocks = machine.now;
	return machine;
}

/* The snapshots that went. */
static size_t run_hours(struct machine *machine, int hours)
{
	size_t removed = 0;

	while (hours--) {
		machine->now.wall += HOUR;
		machine->now.uptime += HOUR;
		retention_advance(&machine->limits, &machine->journal.clocks, &machine->now);
		vec_push(&machine->journal.entries,
			 (struct journal_entry){ .steady = machine->journal.clocks.steady,
						 .started = machine->now.wall,
						 .bytes = 1 });
		journal_entries expired = retention_expire(&machine->limits, &machine->journal);

		removed += expired.count;
		vec_free(&expired);
	}
	return removed;
}

static struct machine with_full_week(void)
{
	struct machine machine = new_machine((struct retention){ .age_ns = WEEK * NS_PER_SECOND });

	run_hours(&machine, 10 * 24);
	assert_int_equal(machine.journal.entries.count, A_WEEK_OF_RUNS);
	return machine;
}

static void assert_holds_the_last_week(struct machine *machine)
{
	assert_int_equal(machine->journal.entries.count, A_WEEK_OF_RUNS);
	vec_each(entry, &machine->journal.entries)
		assert_in_range(entry->started, machine->now.wall - WEEK, machine->now.wall);
	vec_free(&machine->journal.entries);
}

/* A boot with the clock a month ahead is also what a month of being off looks like. */
static void a_jump_ages_nothing_and_is_outlived(void **state)
{
	static const int64_t jumps[] = { 30 * DAY, -30 * DAY, 2 * DAY, -2 * DAY, 3650 * DAY };

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(jumps); i++) {
		struct machine machine = with_full_week();

		if (i % 2)
			reboot(&machine, 0);
		machine.now.wall += jumps[i / 2];
		for (int hour = 0; hour < 48; hour++) {
			run_hours(&machine, 1);
			assert_true(machine.journal.entries.count >= A_WEEK_OF_RUNS);
		}
		run_hours(&machine, 8 * 24);
		assert_holds_the_last_week(&machine);
	}
}

static void snapshots_from_the_future_age_too(void **state)
{
	struct machine machine = with_full_week();

	(void)state;
	machine.now.wall += 30 * DAY;
	assert_int_equal(run_hours(&machine, 24), 24);
	machine.now.wall -= 30 * DAY;
	assert_int_equal(run_hours(&machine, A_WEEK_OF_RUNS), A_WEEK_OF_RUNS);
	assert_holds_the_last_week(&machine);
}

static void a_clock_that_is_wrong_at_every_boot_costs_nothing(void **state)
{
	struct machine machine = with_full_week();

	(void)state;
	for (int boot = 0; boot < 10; boot++) {
		reboot(&machine, 30 * DAY);
		run_hours(&machine, 1);
		machine.now.wall -= 30 * DAY;
		run_hours(&machine, 1);
		assert_true(machine.journal.entries.count >= A_WEEK_OF_RUNS);
	}
	vec_free(&machine.journal.entries);
}

static void one_long_gap_is_no_habit(void **state)
{
	struct machine machine = with_full_week();

	(void)state;
	reboot(&machine, 30 * DAY);
	run_hours(&machine, 8 * 24);
	reboot(&machine, 30 * DAY);
	assert_int_equal(run_hours(&machine, 1), 0);
	vec_free(&machine.journal.entries);
}

static void nights_off_count(void **state)
{
	struct machine machine = with_full_week();

	(void)state;
	for (int day = 0; day < 8; day++) {
		reboot(&machine, 16 * HOUR);
		run_hours(&machine, 8);
	}
	assert_int_equal(machine.journal.entries.count, 7 * 8 + 1);
	vec_free(&machine.journal.entries);
}

static void a_machine_that_is_seldom_on_keeps_a_few_sessions(void **state)
{
	struct machine machine = with_full_week();

	(void)state;
	for (int week = 0; week < 20; week++) {
		reboot(&machine, WEEK);
		run_hours(&machine, 1);
	}
	assert_int_equal(machine.journal.entries.count, 5);
	vec_free(&machine.journal.entries);
}

static void a_size_goes_by_the_order_of_writing(void **state)
{
	struct machine machine = new_machine((struct retention){ .bytes = 10 });

	(void)state;
	machine.now.wall += 30 * DAY;
	run_hours(&machine, 10);
	reboot(&machine, -30 * DAY);
	assert_int_equal(run_hours(&machine, 10), 10);
	vec_each(entry, &machine.journal.entries)
		assert_true(entry->started <= machine.now.wall);
	vec_free(&machine.journal.entries);
}

/* Adopts snapshots that started on `days`, counted from now, and gives the day of the first to go.
 */
static int first_to_go(const int *days, size_t count)
{
	struct machine machine = new_machine((struct retention){ 0 });
	journal_entries found = { 0 };

	for (size_t i = 0; i < count; i++)
		vec_push(&found,
			 (struct journal_entry){ .started = machine.now.wall + days[i] * DAY });
	machine.journal.clocks = retention_first_clocks(&found, &machine.now);
	retention_adopt(&machine.journal, &found);
	assert_int_equal(machine.journal.entries.count, count);
	int64_t started = machine.journal.entries.items[0].started;

	vec_free(&machine.journal.entries);
	return (int)((started - machine.now.wall) / DAY);
}

static void names_alone_tell_a_leap_from_a_clock_set_back(void **state)
{
	(void)state;
	assert_int_equal(first_to_go((int[]){ -3, -2, -1, 30, 31 }, 5), 30);
	assert_int_equal(first_to_go((int[]){ -1, 30 }, 2), 30);
	assert_int_equal(first_to_go((int[]){ -3, -1, 1, 3, 5 }, 5), -3);
	assert_int_equal(first_to_go((int[]){ 28, 29, 30 }, 3), 28);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_jump_ages_nothing_and_is_outlived),
		cmocka_unit_test(snapshots_from_the_future_age_too),
		cmocka_unit_test(a_clock_that_is_wrong_at_every_boot_costs_nothing),
		cmocka_unit_test(one_long_gap_is_no_habit),
		cmocka_unit_test(nights_off_count),
		cmocka_unit_test(a_machine_that_is_seldom_on_keeps_a_few_sessions),
		cmocka_unit_test(a_size_goes_by_the_order_of_writing),
		cmocka_unit_test(names_alone_tell_a_leap_from_a_clock_set_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
