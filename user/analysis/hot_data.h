/*
 * The hottest data of a query, and how much of the query has a type. The query must have
 * HOT_DATA_KEYS.
 */
#pragma once

#include "profile/query.h"

#define HOT_DATA_KEYS                                                                              \
	KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_VARIABLE, KEY_TYPE_MISS, KEY_MAPPING, KEY_DSO,     \
	     KEY_SYMBOL, KEY_CALLER, KEY_SRCLINE, KEY_PAGE_SIZE, KEY_OP, KEY_TLB)

struct hot_row {
	const struct totals *totals; /* of its group among the subjects */

	size_t rank;	      /* of that group */
	struct query *detail; /* its samples by page size, TLB result and code */
};

struct hot_data {
	struct query
		*subjects; /* fields, or where the type is unknown, the code that is to blame */
	struct table rows; /* of struct hot_row, in order */
	uint64_t sizes; /* the page sizes that would move some row off 100%, as page_size_bit() */
};

static inline uint64_t page_size_bit(struct key_value size)
{
	return size.known ? size.number : 1;
}

/* Finds `top` rows; with 0, up to ten, and if they are ranked by weight only those that matter. */
void hot_data_init(struct hot_data *hot, const struct query *data, enum query_order order,
		   uint64_t top);
void hot_data_deinit(struct hot_data *hot);
/* The heaviest line of the row's heaviest function. Destroy the query, which owns its texts. */
struct query *hot_row_place(const struct hot_row *row, struct query_group *place);

struct type_coverage {
	uint64_t weight, typed_weight; /* of accesses, less pushes and pops */
	struct query *reasons;	       /* the rest, by KEY_TYPE_MISS, heaviest first */
	char *lacking[2]; /* the objects whose debug info would type the most, or NULL */
};

void type_coverage_init(struct type_coverage *coverage, const struct query *data);
void type_coverage_deinit(struct type_coverage *coverage);
