/*
 * What the HTML page sums: samples by step of time, process, code, data and page. Each fact refers
 * to one value of each dimension, which is a group of a query of its own.
 *
 * Its size is bounded. While the facts fit, they are one table. Their product soon does not, and
 * they become three projections. Each counts every sample, keeps some dimensions, and folds the
 * lightest values into "(other)" wherever they occur. So a value that keeps its name has its whole
 * total, less what it had at a time when it was among the lightest.
 */
#pragma once

#include "output/call_paths.h"
#include "output/time_steps.h"
#include "profile/query.h"

enum dimension {
	DIMENSION_SERVICE,
	DIMENSION_PROGRAM,
	DIMENSION_PID,
	DIMENSION_KIND, /* of page and access. It and the next are never folded */
	DIMENSION_TRAITS,
	DIMENSION_IMAGE,
	DIMENSION_FUNCTION,
	DIMENSION_PLACE,
	DIMENSION_TYPE,
	DIMENSION_DATA,
	DIMENSION_MAPPING,
	DIMENSION_COUNT,
};

/* The places of a fact's ids. */
enum {
	FACT_STEP, /* in a projection with no time, the host */
	FACT_VALUES,
	FACT_CALL = FACT_VALUES + DIMENSION_COUNT,
	FACT_IDS,
};

struct fact {
	uint32_t ids[FACT_IDS], unused; /* 0 for what its projection lacks */

	struct totals totals;
};

/* From the most detailed. Each is named for what it gives up last. */
enum projection {
	PROJECTION_NAMES, /* has no time, unless it is the only one */
	PROJECTION_TIME,
	PROJECTION_PROCESSES,
	PROJECTION_COUNT,
};

struct fact_table {
	struct query *dimensions[DIMENSION_COUNT];
	struct time_steps steps;
	struct call_paths calls;
	struct table facts[PROJECTION_COUNT];
	size_t coarseness[PROJECTION_COUNT]; /* what the last reduction took */
	size_t projections;		     /* 1, or all */
};

/* `filter` must outlive the table. */
void fact_table_init(struct fact_table *table, const struct filter *filter);
void fact_table_clear(struct fact_table *table);
void fact_table_add(struct fact_table *table, const struct profile *profile);
/* Call it once, after the last profile and before the next two. */
void fact_table_finish(struct fact_table *table);
/* The facts by some keys of the dimensions, heaviest first. The caller destroys it. */
struct query *fact_table_query(const struct fact_table *table, struct key_list keys);
/* As user/output/html/facts.js reads it. */
json_t *fact_table_json(const struct fact_table *table);
