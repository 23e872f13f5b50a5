/* Merges and queries that keep only part of what they are given. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "profile/busiest.h"
#include "profile/query.h"
#include "util/scope.h"

static struct profile *empty_minute(void)
{
	struct profile *profile = profile_create();

	vec_push(&profile->runs, (struct profile_run){ 0 });
	return profile;
}

static void add_process(struct profile *profile, uint32_t pid, uint64_t samples)
{
	scoped_free char *comm = str_format("job%u", pid);
	struct profile_process process = { .pid = pid, .comm = profile_name(profile, comm) };
	struct profile_row row = { .run = 1,
				   .process = table_intern(&profile->processes, &process),
				   .totals = { .samples = samples, .weight = samples } };

	table_intern(&profile->rows, &row);
}

/* Process 1 is seen once, is dropped as the lightest of all, and comes back to stay. */
static void a_process_that_was_dropped_says_what_it_lacks(void **state)
{
	scoped(bounded_merge_clear) struct bounded_merge busiest;
	uint32_t next_pid = 2;

	(void)state;
	bounded_merge_init(&busiest, NULL);
	for (int minute = 0; minute < 200; minute++) {
		scoped_profile *profile = empty_minute();

		if (!minute || minute >= 80)
			add_process(profile, 1, 3);
		for (int i = 0; i < 1000; i++)
			add_process(profile, next_pid++, 50);
		busiest_add(&busiest, profile);
	}
	busiest_finish(&busiest);
	assert_int_equal(busiest.dropped.shortfalls.count, 1);
	const struct shortfall *shortfall = busiest.dropped.shortfalls.items;
	const struct profile_process *process =
		table_at(&busiest.profile->processes, shortfall->process);
	uint64_t kept = 0;

	assert_int_equal(process->pid, 1);
	assert_int_equal(shortfall->samples, 3);
	table_each(const struct profile_row, row, &busiest.profile->rows)
		kept += row->totals.samples;
	assert_int_equal(kept + busiest.dropped.samples, 121 * 3 + 200 * 1000 * 50);
	assert_in_range(busiest.census.entries.count, 1, next_pid * 2 / 3);
}

static void a_bounded_query_keeps_its_total_and_its_heavy_groups(void **state)
{
	scoped_query *query = query_create(KEYS(KEY_COMM, KEY_PAGE_SIZE), NULL);
	struct query_group group;
	uint32_t next_pid = 2;
	uint64_t sum = 0, named = 0;

	(void)state;
	query->is_bounded = true;
	for (int minute = 0; minute < 300; minute++) {
		scoped_profile *profile = empty_minute();

		add_process(profile, 1, 1);
		for (int i = 0; i < 1000; i++)
			add_process(profile, next_pid++, 20);
		query_add(query, profile);
	}
	query_sort(query, ORDER_WEIGHT);
	for (size_t i = 0; query_group(query, i, &group); i++) {
		sum += group.totals.weight;
		named += strcmp(group.values[KEY_COMM].text, QUERY_OTHER) ? group.totals.weight : 0;
	}
	assert_in_range(query->groups.count, 1, next_pid / 2);
	assert_int_equal(sum, 300 * (1 + 1000 * 20));
	assert_int_equal(query->total.weight, sum);
	assert_int_equal(query_weight_of_other(query), sum - named);
	query_group(query, 1, &group);
	assert_string_equal(group.values[KEY_COMM].text, "job1");
	assert_int_equal(group.totals.weight, 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_that_was_dropped_says_what_it_lacks),
		cmocka_unit_test(a_bounded_query_keeps_its_total_and_its_heavy_groups),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
