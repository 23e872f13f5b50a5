/* The steps of advice_report_init(). */
#pragma once

#include "analysis/advice.h"

/* Each fills in a zeroed `advice`, and says whether it is worth giving. */
bool advise_data_promotion(const struct profile *profile, const struct process_heat *process,
			   struct advice *advice, struct finding *finding);
bool advise_code_promotion(const struct profile *profile, const struct process_heat *process,
			   struct advice *advice);
bool advise_demotion(const struct profile *profile, const struct process_heat *process,
		     struct advice *advice);
/* Fills in `how` and `warnings`. */
void advise_remedies(const struct profile *profile, struct advice *advice);

enum page_state {
	PAGES_UNKNOWN,
	PAGES_ABSENT,
	PAGES_BASE,
	PAGES_HUGE,
};

/*
 * Adds the parts of `range` whose state has its bit in `states`, joined to the range before where
 * they touch it and are about as hot. Returns the bytes added.
 */
uint64_t advice_add_range(struct advice *advice, struct advice_range range, unsigned int states);
