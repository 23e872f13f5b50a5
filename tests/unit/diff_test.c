/* The test for significance, on drawn samples whose true shares are known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analysis/diff.h"

enum {
	ROWS = 50,
	TRIALS = 300,
};

static unsigned short seed[3] = { 1, 2, 3 };

/* Row n has a share in proportion to 1/n, give or take `drift`; the first, times `first`. */
static struct query *draw(int samples, double drift, double first)
{
	struct query *query = query_create(KEYS(KEY_PID), NULL);
	struct key_value values[KEY_COUNT] = { [KEY_PID].known = true };
	double ends[ROWS], total = 0;

	for (int row = 0; row < ROWS; row++)
		ends[row] = total +=
			(row ? 1 : first) * (1 + drift * (2 * erand48(seed) - 1)) / (row + 1);
	for (int i = 0; i < samples; i++) {
		double place = total * erand48(seed);

		for (values[KEY_PID].number = 0; ends[values[KEY_PID].number] < place;)
			values[KEY_PID].number++;
		query_add_values(query, values, &(struct totals){ .samples = 1, .weight = 1000 });
	}
	query_sort(query, ORDER_WEIGHT);
	return query;
}

struct moves {
	bool share, row_cpu, total_cpu;
};

/* Each query is one run of a command. */
static struct moves compare(struct query *old, struct query *new)
{
	struct diff_side before = { old, .profiles = 1 }, after = { new, .profiles = 1 };
	struct diff diff = diff_compare(&before, &after, true);
	struct moves moves = { .total_cpu = diff.cpu.significant };

	vec_each(row, &diff.rows) {
		moves.share |= row->significant;
		moves.row_cpu |= row->cpu.significant;
	}
	diff_clear(&diff);
	diff_side_clear(&before);
	diff_side_clear(&after);
	return moves;
}

static bool differ(struct query *old, struct query *new)
{
	return compare(old, new).share;
}

/* The samples of a run whose CPU time has a standard deviation of 4%, besides that of sampling. */
static int samples_of_run(int usual)
{
	double normal = sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));

	return (int)lround(usual + normal * sqrt(usual + pow(0.04 * usual, 2)));
}

static void equal_work_seldom_differs_in_cpu_time(void **state)
{
	static const int sizes[] = { 20, 300, 3000 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		int rows = 0, totals = 0;

		for (int trial = 0; trial < TRIALS; trial++) {
			struct query *old = draw(samples_of_run(sizes[i]), 0.1, 1);
			struct moves moves = compare(old, draw(samples_of_run(sizes[i]), 0.1, 1));

			rows += moves.row_cpu;
			totals += moves.total_cpu;
		}
		assert_in_range(rows, 0, TRIALS / 50);
		assert_in_range(totals, 0, TRIALS / 50);
	}
	(void)state;
}

static void less_time_with_equal_shares_is_found(void **state)
{
	struct moves moves = compare(draw(5000, 0, 1), draw(2000, 0, 1));

	assert_true(moves.total_cpu && moves.row_cpu && !moves.share);
	(void)state;
}

static void equal_shares_seldom_differ_at_any_size(void **state)
{
	static const int sizes[][2] = { { 5, 5 }, { 20, 2000 }, { 300, 300 }, { 5000, 5000 } };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		int alarms = 0;

		for (int trial = 0; trial < TRIALS; trial++)
			alarms += differ(draw(sizes[i][0], 0.1, 1), draw(sizes[i][1], 0.1, 1));
		assert_in_range(alarms, 0, TRIALS / 100);
	}
	(void)state;
}

static void many_samples_do_not_make_drift_significant(void **state)
{
	for (int trial = 0; trial < 5; trial++)
		assert_false(differ(draw(200000, 0.15, 1), draw(200000, 0.15, 1)));
	(void)state;
}

static void a_real_change_is_found(void **state)
{
	for (int trial = 0; trial < 20; trial++)
		assert_true(differ(draw(5000, 0.1, 1), draw(5000, 0.1, 0.4)));
	(void)state;
}

static void no_samples_prove_nothing(void **state)
{
	struct moves moves = compare(draw(0, 0, 1), draw(1000, 0, 1));

	assert_false(moves.share || moves.row_cpu || moves.total_cpu);
	(void)state;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_shares_seldom_differ_at_any_size),
		cmocka_unit_test(many_samples_do_not_make_drift_significant),
		cmocka_unit_test(a_real_change_is_found),
		cmocka_unit_test(no_samples_prove_nothing),
		cmocka_unit_test(equal_work_seldom_differs_in_cpu_time),
		cmocka_unit_test(less_time_with_equal_shares_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
