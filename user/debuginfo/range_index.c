#include "debuginfo/range_index.h"

#include "util/bisect.h"
#include "util/sort.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
	if (start < end)
		vec_push(&index->ranges, { .start = start, .end = end, .value = value });
}

static int compare_values(const void *left, const void *right)
{
	const struct indexed_range *a = left, *b = right;

	return compare_numbers(a->value, b->value);
}

void range_index_sort(struct range_index *index)
{
	uint64_t reach = 0;

	vec_sort_by_key(&index->ranges, compare_values);
	vec_each(range, &index->ranges) {
		reach = range->end > reach ? range->end : reach;
		range->reach = reach;
	}
}

const struct indexed_range *range_index_find(const struct range_index *index, uint64_t address,
					     const struct indexed_range *previous)
{
	const struct indexed_range *ranges = index->ranges.items;
	size_t at = previous ? (size_t)(previous - ranges)
			     : bisect(i, index->ranges.count, ranges[i].start <= address);

	while (at-- > 0 && ranges[at].reach > address) {
		if (ranges[at].end > address)
			return &ranges[at];
	}
	return NULL;
}

void range_index_clear(struct range_index *index)
{
	vec_free(&index->ranges);
}
