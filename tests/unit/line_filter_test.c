/* The filter that BPF puts before its cache-line map, run on the host. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdbool.h>
#include <string.h>

#include "line_filter.h"

#define CASE(name) static void name(void **state __attribute__((unused)))

enum {
	SETS = 512,
	HOT = 0x10000,
};

static struct line_set sets[SETS];

/* Whether the sample would be counted. */
static bool note(uint64_t address, uint32_t tid, uint32_t cpu, enum access_op op)
{
	struct sample sample = {
		.key = { .pid = 1, .op = op }, .address = address, .tid = tid, .cpu = cpu
	};
	uint64_t hash = line_hash(&sample);

	return line_score_timer(&sets[hash % SETS], hash >> 32, &sample, false);
}

/* How many of 1,000 samples count, when thread and CPU change after runs of these lengths. */
static int counted(int thread_run, int cpu_run, enum access_op op, int cold_between)
{
	static uint64_t cold = 1 << 30;
	int count = 0;

	memset(sets, 0, sizeof(sets));
	for (int i = 0; i < 1000; i++) {
		count += note(HOT, i / thread_run % 2, i / cpu_run % 2, op);
		for (int j = 0; j < cold_between; j++)
			assert_false(note(cold += 128, j % 2, j % 2, OP_STORE));
	}
	return count;
}

CASE(writers_that_alternate_are_found_within_a_few_samples)
{
	assert_true(counted(1, 1, OP_STORE, 0) >= 995);
	assert_true(counted(4, 4, OP_RMW, 0) >= 970);
}

CASE(readers_one_thread_one_cpu_and_long_turns_are_not)
{
	assert_int_equal(counted(1, 1, OP_LOAD, 0), 0);
	assert_int_equal(counted(1000, 1, OP_STORE, 0), 0);
	assert_int_equal(counted(1, 1000, OP_STORE, 0), 0);
	assert_int_equal(counted(50, 50, OP_STORE, 0), 0);
}

CASE(a_line_with_one_sample_in_a_thousand_outlasts_the_flood)
{
	assert_true(counted(1, 1, OP_STORE, 1000) >= 980);
}

/* Of 1,000 loads by one thread, whose watches see a change at every `period`th. */
static void read_alone(int period, int *watches, int *counts)
{
	struct sample sample = { .key.op = OP_LOAD, .address = HOT };
	struct line_set set = { 0 };

	*watches = *counts = 0;
	for (int i = 0; i < 1000; i++) {
		struct line_way *way = line_find(&set, 1);
		struct line_watch watch = { 0 };

		if (way && line_is_due_a_watch(way)) {
			watch.changed_bytes = ++*watches % period == 0;
			line_end_watch(way, &watch);
		}
		*counts += line_score_timer(&set, 1, &sample, watch.changed_bytes) != 0;
	}
}

CASE(a_lone_reader_counts_if_its_line_keeps_changing_and_else_is_seldom_watched)
{
	int watches, counts;

	read_alone(4, &watches, &counts);
	assert_true(counts > 950);
	read_alone(20, &watches, &counts);
	assert_int_equal(counts, 0);
	read_alone(10000, &watches, &counts);
	assert_in_range(watches, 50, 100);
}

CASE(each_changed_byte_has_its_own_bit)
{
	for (int bit = 0; bit < 64; bit++)
		assert_int_equal(line_bytes_of_word(1ULL << bit), 1 << bit / 8);
	assert_int_equal(line_bytes_of_word(~0ULL), 0xff);
}

CASE(an_estimated_address_never_counts)
{
	struct sample sample = { .key = { .op = OP_LOAD, .address_quality = ADDRESS_EXACT } };

	assert_true(line_can_count(&sample));
	sample.key.address_quality = ADDRESS_ESTIMATED;
	assert_false(line_can_count(&sample));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writers_that_alternate_are_found_within_a_few_samples),
		cmocka_unit_test(readers_one_thread_one_cpu_and_long_turns_are_not),
		cmocka_unit_test(a_line_with_one_sample_in_a_thousand_outlasts_the_flood),
		cmocka_unit_test(
			a_lone_reader_counts_if_its_line_keeps_changing_and_else_is_seldom_watched),
		cmocka_unit_test(each_changed_byte_has_its_own_bit),
		cmocka_unit_test(an_estimated_address_never_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
