/*
 * Samples that do not add up with the rest. A PMU beside the timer has tables of its own, and under
 * PEBS the weight of stores is kept apart, so code that knows of neither still adds one unit.
 */
#pragma once

#include "profile/profile.h"

/* What a row adds to a total. Stores that are apart share no mean latency with the loads either. */
static inline struct totals row_own_totals(const struct profile_row *row)
{
	struct totals totals = row->totals;

	if (totals.weight_apart)
		totals.latency_cycles = totals.latency_samples = 0;
	return totals;
}

/* What one of `pmu_rows` adds to a total of the timer's. */
static inline struct totals row_joined_totals(const struct profile_row *row)
{
	struct totals totals = row_own_totals(row);

	return (struct totals){ 0, 0, totals.latency_cycles, totals.latency_samples,
				totals.weight };
}

/*
 * Follows the enum sample_choice in `parts`. With CHOOSE_PMU the profile becomes one of accesses,
 * as if that PMU had been its source, and loses the timer's rows. With CHOOSE_STORES, stores get
 * their weight, so the caller must leave the loads out.
 */
void profile_choose_samples(struct profile *profile, unsigned int parts);
