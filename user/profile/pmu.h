/*
 * Samples that do not add up with the rest. A PMU beside the timer has tables of its own, and under
 * PEBS the weight of stores is kept apart, so code that knows of neither still adds one unit.
 */
#pragma once

#include "profile/profile.h"

bool profile_has_pmu_beside(const struct profile *profile);

/*
 * Follows the enum sample_choice in `parts`. With CHOOSE_PMU the profile becomes one of accesses,
 * as if that PMU had been its source, and loses the timer's rows. With CHOOSE_STORES, stores get
 * their weight, so the caller must leave the loads out.
 */
void profile_choose_samples(struct profile *profile, unsigned int parts);
