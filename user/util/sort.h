/* Sorts large arrays by a number, in place, several times as fast as qsort. */
#pragma once

#include <stddef.h>

/*
 * Each item starts with its key, a uint64_t, and is a whole number of those. `compare_ties` orders
 * the items of one key, as for qsort; with NULL their order is arbitrary.
 */
void sort_by_key(void *items, size_t count, size_t item_bytes,
		 int (*compare_ties)(const void *, const void *));

#define vec_sort_by_key(vec, compare_ties)                                                         \
	sort_by_key((vec)->items, (vec)->count, sizeof(*(vec)->items), compare_ties)
