/* The steps of advice_report_init(). */
#pragma once

#include "analysis/hot_ranges.h"

/* Each fills in a zeroed `advice`, and says whether it is worth giving. */
bool advise_data_promotion(const struct profile *profile, const struct process_heat *process,
			   struct advice *advice, struct finding *finding);
bool advise_code_promotion(const struct profile *profile, const struct process_heat *process,
			   struct advice *advice, struct finding *finding);
bool advise_demotion(const struct profile *profile, const struct process_heat *process,
		     struct advice *advice);
/* Takes what is sparse or copy-on-write out of the ranges' shares and gains, into `finding`. */
void advice_leave_alone(hot_range_list *ranges, enum advice_target target, struct finding *finding);
/* Fills in `how` and `warnings`. */
void advise_remedies(const struct profile *profile, struct advice *advice);

/*
 * Adds the parts of `range` whose state has its bit in `states`, joined to the range before where
 * they touch it and are about as hot. Returns the bytes added.
 */
uint64_t advice_add_range(struct advice *advice, struct advice_range range, unsigned int states);
