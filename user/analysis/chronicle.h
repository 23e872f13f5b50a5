/*
 * What each service did in each snapshot, as series over time. Profiles are added one at a time, in
 * any order. Memory is bounded: past a limit, neighbouring snapshots share a step, and the lightest
 * series are forgotten.
 */
#pragma once

#include "profile/query.h"

/* Which of a service's samples a series counts. */
enum series_kind {
	SERIES_ALL,
	SERIES_SIZED, /* on the programs' memory, with a known page size */
	SERIES_HUGE,  /* of those, on huge pages */
	SERIES_NAMED, /* all, in the snapshots whose data are told apart */
	SERIES_DATA,  /* of those, with one value of the `data` key */
};

struct chronicle_series {
	uint64_t key;

	uint64_t service_key;
	enum series_kind kind;
	name_id host;
	char *name; /* of the service with SERIES_ALL, of the data with SERIES_DATA; else NULL */
	uint64_t weight;
};

/* One snapshot of a host, or several in a row. */
struct chronicle_step {
	uint64_t time; /* orders the steps of its host */
	name_id host, unused;

	uint64_t start_unix_ns, end_unix_ns, sampled_ns;
	uint64_t samples, weight, lost; /* whatever the filter */
	uint64_t matching_samples, matching_weight;
};

/* Where a series has none for a step, it had no samples, or too few to matter. */
struct chronicle_point {
	uint64_t series_key, time;

	uint64_t samples, weight;
};

/* A line of processes that run one executable. A restart begins a new one. */
struct chronicle_family {
	uint64_t service_key, boot_hash, founder_pid;

	uint64_t founder_start_ticks;
	uint64_t first_unix_ns, last_unix_ns; /* the starts of snapshots */
	uint64_t samples, weight;
};

struct chronicle {
	const struct filter *filter;
	enum unit unit;
	uint64_t step_ns; /* 1 while each snapshot is a step */
	size_t most_points;
	struct names hosts;
	struct table series, steps, points, families;
};

/* `filter` may be NULL, and must outlive it. */
void chronicle_init(struct chronicle *chronicle, const struct filter *filter);
void chronicle_clear(struct chronicle *chronicle);
void chronicle_add(struct chronicle *chronicle, const struct profile *profile);
/*
 * Sorts the steps by host, the points by series and the families by service, and then each by
 * time. Nothing can be added afterwards.
 */
void chronicle_finish(struct chronicle *chronicle);
/* `data` is NULL but for SERIES_DATA. */
uint64_t chronicle_series_key(uint64_t service_key, enum series_kind kind, const char *data);
