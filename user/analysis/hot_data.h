/*
 * The hottest data of a query, and how much of the query has a type. The query must have
 * HOT_DATA_KEYS.
 */
#pragma once

#include "profile/query.h"

#define HOT_DATA_KEYS                                                                              \
	KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_VARIABLE, KEY_TYPE_MISS, KEY_MAPPING, KEY_DSO,     \
	     KEY_SYMBOL, KEY_CALLER, KEY_SRCLINE, KEY_OWN_SRCLINE, KEY_PAGE_SIZE, KEY_OP, KEY_TLB, \
	     KEY_DEBUG_PACKAGE, KEY_OBJECT, KEY_VIA, KEY_LOCALITY)

/* The programs whose own code mostly lacks debug info, by KEY_COMM, with all their samples. */
struct query *stripped_programs(const struct query *data);

enum hot_view {
	HOT_NAMES,    /* fields and globals; for the rest, the code that is to blame */
	HOT_MAPPINGS, /* of stripped programs, whose unnamed data the other view leaves out */
};

struct hot_request {
	enum hot_view view;
	const struct query *stripped; /* from stripped_programs() */
	enum query_order order;
	uint64_t top; /* so many rows, however light; with 0, the next two apply */
	uint64_t usual_rows;
	double least_percent;
};

struct hot_row {
	const struct totals *totals; /* of its group among the subjects */

	size_t rank;	      /* of that group */
	struct query *detail; /* its samples by page size, TLB result and code */
};

struct hot_data {
	struct query *subjects;
	struct table rows; /* of struct hot_row, in order */
	uint64_t sizes; /* the page sizes that would move some row off 100%, as page_size_bit() */
};

static inline uint64_t page_size_bit(struct key_value size)
{
	return size.known ? size.number : 1;
}

/* No machine has base pages above 64K. */
static inline bool page_is_huge(uint64_t bytes)
{
	return bytes > (64 << 10);
}

/* Of KEY_MAPPING, its memory; of KEY_DSO, its code. */
static inline bool is_of_kernel(struct key_value name)
{
	return same_text(name.text, "[kernel]");
}

/* Of the values of a group. */
bool touches_data(const struct key_value *values);
bool is_stack_operation(const struct key_value *values);

void hot_data_init(struct hot_data *hot, const struct query *data,
		   const struct hot_request *request);
void hot_data_deinit(struct hot_data *hot);
/* The heaviest line of the row's heaviest function. Destroy the query, which owns its texts. */
struct query *hot_row_place(const struct hot_row *row, struct query_group *place);
/* That of most of the row's samples, or "mixed"; NULL if most have none. */
const char *hot_row_locality(const struct hot_row *row);

/* Of accesses, less pushes and pops. */
struct typed_share {
	uint64_t weight, typed_weight;
};

struct type_coverage {
	struct typed_share programs, kernel; /* by whose code it is */
	uint64_t stack_operation_weight;
	/* The untyped rest of the programs, or with no sample of theirs the kernel's. */
	struct query *reasons; /* by KEY_TYPE_MISS, heaviest first */
	struct query *lacking; /* what debug info would type, by KEY_DSO and KEY_DEBUG_PACKAGE */
};

void type_coverage_init(struct type_coverage *coverage, const struct query *data);
void type_coverage_deinit(struct type_coverage *coverage);
