/* Address ranges, which may overlap, sorted for look-up. A zeroed index is empty. */
#pragma once

#include <stdint.h>

#include "util/vec.h"

struct indexed_range {
	uint64_t start, end;
	uint64_t reach; /* the greatest end of this range and all before it */
	uint64_t value;
};

struct range_index {
	VEC(struct indexed_range) ranges;
};

/* Ignores an empty range. Sort before the next look-up. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value);
void range_index_sort(struct range_index *index);
/*
 * The range around `address` that starts last, and among those the one of greatest value; or NULL.
 * Pass an answer as `previous` for the next one.
 */
const struct indexed_range *range_index_find(const struct range_index *index, uint64_t address,
					     const struct indexed_range *previous);
void range_index_clear(struct range_index *index);
