/*
 * Totals by keys, over any number of profiles. A query keeps its own copy of each name, so profiles
 * can be added one at a time and freed.
 */
#pragma once

#include "profile/filter.h"

/* What the runs of all added profiles have in common, and their sums. */
struct run_totals {
	size_t runs;
	enum unit unit;
	unsigned int sources; /* a bit for each enum source */
	uint64_t first_unix_ns, last_unix_ns, duration_ns;
	uint64_t taken, in_bpf, lost, lost_by_reason[LOSS_COUNT], lost_process_records;
	uint64_t own_cpu_ns, own_peak_bytes;
};

void run_totals_add(struct run_totals *totals, const struct profile *profile);
/* "timer", or "pebs+ibs" for a mix. */
struct short_text run_totals_source(const struct run_totals *totals);

struct query_group {
	struct totals totals;
	struct key_value values[KEY_COUNT]; /* by enum key; those of the query's keys are set */
};

struct query {
	struct key_list keys;
	const struct filter *filter;
	/* Set before adding, so that types of one name and different layouts share a group. */
	bool types_by_name;
	struct totals total; /* of the rows that passed the filter */
	struct run_totals runs;
	struct names names;
	struct table groups;
	uint32_t *order;
};

/* `filter` may be NULL, and must outlive the query. */
struct query *query_create(struct key_list keys, const struct filter *filter);
void query_destroy(struct query *query);
void query_add(struct query *query, const struct profile *profile);
/* Adds to the group of `values`, which are indexed by enum key. */
void query_add_values(struct query *query, const struct key_value *values,
		      const struct totals *totals);

enum query_order {
	ORDER_WEIGHT,  /* heaviest first */
	ORDER_LATENCY, /* by weight times mean latency */
	ORDER_TIME,    /* oldest first, then heaviest */
};

/* Orders the groups. Ties go by value, so the order of the inputs does not matter. */
void query_sort(struct query *query, enum query_order order);
/* Fills in the group at `index`, from 0. False past the last. Its texts belong to the query. */
bool query_group(const struct query *query, size_t index, struct query_group *group);
/* The totals of the group with these values, which may be another query's. NULL if there is none.
 */
const struct totals *query_find(const struct query *query, const struct key_value *values);
