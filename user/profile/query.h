/*
 * Totals by keys, over any number of profiles. A query keeps its own copy of each name, so profiles
 * can be added one at a time and freed.
 */
#pragma once

#include "profile/filter.h"
#include "util/suggest.h"

/* What the runs of all added profiles have in common, and their sums. */
struct run_totals {
	size_t runs, snapshots;
	enum unit unit;
	unsigned int sources; /* a bit for each enum source */
	uint64_t first_unix_ns, last_unix_ns, duration_ns;
	uint64_t taken, in_bpf, lost, lost_by_reason[LOSS_COUNT], lost_process_records;
	uint64_t own_cpu_ns, own_peak_bytes;
	unsigned int pmu_sources; /* of PMUs beside the timer, like the next */
	uint64_t pmu_taken, pmu_lost;
	/* Of the latest run. */
	uint64_t latest_unix_ns;
	uint32_t cpus;
	char host[72], source_note[256], thp_enabled[16];
	bool several_hosts;
	bool is_undated; /* as in some run */
};

void run_totals_add(struct run_totals *totals, const struct profile *profile);
/* "timer", or "pebs+ibs" for a mix. */
struct short_text run_totals_source(const struct run_totals *totals);
/* The same for PMUs beside the timer; empty with none. */
struct short_text run_totals_pmu(const struct run_totals *totals);

/* Mean cycles; 0 where no sample has a latency. */
static inline double totals_latency(const struct totals *totals)
{
	return totals->latency_samples
		       ? (double)totals->latency_cycles / (double)totals->latency_samples
		       : 0;
}

/* An estimate of the cycles that all these accesses waited. */
static inline double totals_waiting(const struct totals *totals)
{
	/* Some of its samples are stores that do not count, and PEBS times every load. */
	if (totals->weight_apart)
		return totals_latency(totals) * (double)totals->weight;
	return totals->samples ? (double)totals->latency_cycles * (double)totals->weight /
					 (double)totals->samples
			       : 0;
}

/* The accesses of a group whose keys tell a PMU's samples from the timer's. */
static inline uint64_t totals_accesses(const struct totals *totals)
{
	return totals->samples ? totals->weight : totals->weight_apart;
}

#define QUERY_OTHER "(other)"

struct query_group {
	struct totals totals;
	struct key_value values[KEY_COUNT]; /* by enum key; those of the query's keys are set */
	size_t rank;			    /* in the order of the query, from 0 */
};

struct query {
	struct key_list keys;
	const struct filter *filter;
	/* Set before adding, so that types of one name and different layouts share a group. */
	bool types_by_name;
	uint64_t step_seconds; /* likewise: times are rounded down to a multiple of it */
	/*
	 * Likewise: whether memory is bounded. Among too many groups, the lighter then get the name
	 * QUERY_OTHER for their process and mapping, and if that is not enough, for all else.
	 */
	bool is_bounded;
	/*
	 * Likewise: a PMU beside the timer adds its latency, and its weight as `weight_apart`. That
	 * takes PART_PMU, and makes groups that have no samples where the timer has none.
	 */
	bool joins_pmu;
	bool has_other;
	struct totals total; /* of the rows that passed the filter */
	struct run_totals runs;
	struct names names;
	struct table groups;
	uint32_t *order, ordered;
	/* While no row has passed: the value most like that of the filter's first condition. */
	struct suggestion near_miss;
	char near_text[128];
};

/* `filter` may be NULL, and must outlive the query. */
struct query *query_create(struct key_list keys, const struct filter *filter);
void query_destroy(struct query *query);
void query_add(struct query *query, const struct profile *profile);
/*
 * The same, and gives the id of the group of each row and then of each of `pmu_rows`, or 0, for the
 * caller to free. Until the query is sorted, an id is the index of query_group() plus 1.
 */
uint32_t *query_add_numbering(struct query *query, const struct profile *profile);
/* Adds to the group of `values`, which are indexed by enum key. Returns its id. */
uint32_t query_add_values(struct query *query, const struct key_value *values,
			  const struct totals *totals);

static inline bool query_has_stores_apart(const struct query *query)
{
	return query->runs.unit == UNIT_ACCESSES && query->total.weight_apart;
}

/* Removes the groups that only a PMU beside the timer has. Sort it afterwards. */
void query_drop_unsampled(struct query *query);

/* Of the groups that a bounded query has given the name QUERY_OTHER. */
uint64_t query_weight_of_other(const struct query *query);

/* A new query with the groups of another, by some of its keys, heaviest first. */
struct query *query_regroup(const struct query *query, struct key_list keys);

static inline void query_drop(struct query **query)
{
	query_destroy(*query);
}

#define scoped_query __attribute__((cleanup(query_drop))) struct query

enum query_order {
	ORDER_WEIGHT,  /* heaviest first */
	ORDER_LATENCY, /* by totals_waiting() */
	ORDER_TIME,    /* oldest first, then heaviest */
};

/* Orders the groups. Ties go by value, so the order of the inputs does not matter. */
void query_sort(struct query *query, enum query_order order);
/* Fills in the group at `index`, from 0. False past the last. Its texts belong to the query. */
bool query_group(const struct query *query, size_t index, struct query_group *group);
/* Declares `group`, a copy of each group in turn. */
#define query_each(group, query)                                                                   \
	for (struct query_group group = { 0 }; query_group(query, group.rank, &group); group.rank++)
/* The totals of the group with these values, which may be another query's. NULL if none. */
const struct totals *query_find(const struct query *query, const struct key_value *values);
