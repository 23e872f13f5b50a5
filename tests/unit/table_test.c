/* The hash table agrees with a plain array through a seeded run of additions and removals. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "util/table.h"

enum {
	KEYS = 500,
	STEPS = 50000,
};

struct entry {
	uint32_t key;

	uint32_t value;
};

static bool has_odd_key(void *record, void *context __attribute__((unused)))
{
	return ((struct entry *)record)->key % 2;
}

static void assert_agrees(const struct table *table, const uint32_t *values)
{
	uint32_t count = 0;

	for (uint32_t key = 0; key < KEYS; key++) {
		const struct entry *entry = table_find(table, &key);

		assert_int_equal(entry ? entry->value : 0, values[key]);
		count += values[key] != 0;
	}
	assert_int_equal(table->count, count);
}

static void it_holds_what_was_put_and_not_removed(void **state __attribute__((unused)))
{
	struct table table = TABLE(struct entry, value);
	uint32_t values[KEYS] = { 0 };
	unsigned int seed = 1;

	for (uint32_t step = 1; step <= STEPS; step++) {
		uint32_t key = rand_r(&seed) % KEYS;

		values[key] = rand_r(&seed) % 2 ? step : 0;
		if (values[key])
			((struct entry *)table_put(&table, &key, NULL))->value = step;
		else
			table_remove(&table, &key);
		if (step % 100 == 0)
			assert_agrees(&table, values);
	}
	table_remove_if(&table, has_odd_key, NULL);
	for (uint32_t key = 1; key < KEYS; key += 2)
		values[key] = 0;
	assert_agrees(&table, values);
	table_clear(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		it_holds_what_was_put_and_not_removed) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
