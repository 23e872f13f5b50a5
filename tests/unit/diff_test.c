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

static bool differ(struct query *old, struct query *new)
{
	diff_row_list rows = { 0 };
	bool significant;

	diff_queries(old, new, &rows);
	significant = rows.items[0].significant;
	vec_free(&rows);
	query_destroy(old);
	query_destroy(new);
	return significant;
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
	assert_false(differ(draw(0, 0, 1), draw(1000, 0, 1)));
	(void)state;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_shares_seldom_differ_at_any_size),
		cmocka_unit_test(many_samples_do_not_make_drift_significant),
		cmocka_unit_test(a_real_change_is_found),
		cmocka_unit_test(no_samples_prove_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
