#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "util/scope.h"
#include "util/sort.h"
#include "util/vec.h"

struct item {
	uint64_t key, tie, payload;
};

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return compare_numbers(a->key, b->key) ?: compare_numbers(a->tie, b->tie);
}

static void check(size_t count, uint64_t mask, bool is_skewed)
{
	scoped_free struct item *items = mem_alloc(count, sizeof(*items));

	for (size_t i = 0; i < count; i++) {
		uint64_t key = str_hash("", i) & mask;

		items[i] = (struct item){ is_skewed ? key >> i % 64 : key, count - i, i };
	}
	scoped_free struct item *expected = mem_copy(items, count * sizeof(*items));

	qsort(expected, count, sizeof(*items), compare_items);
	sort_by_key(items, count, sizeof(*items), compare_items);
	assert_memory_equal(items, expected, count * sizeof(*items));
}

static void the_order_is_that_of_qsort(void **state)
{
	static const uint64_t masks[] = { 0, 1, 0xfff0, 0x8000000000000101, UINT64_MAX };

	(void)state;
	for (size_t count = 0; count < 30000; count += count / 2 + 1) {
		for (size_t i = 0; i < ARRAY_SIZE(masks) * 2; i++)
			check(count, masks[i / 2], i % 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_order_is_that_of_qsort) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
