/* What a PMU's TLB results, beside the timer or alone, say of the gain on a mapping. */
#pragma once

#include "analysis/heat.h"

/* Under the timer: moves its scattered time to `tlb_hit` if a PMU saw next to no cost of misses. */
void measured_tlb_settle_hits(struct mapping_heat *mapping);
/*
 * Where the translations were timed, sets `gain` to the share of the mapping's scattered cost that
 * they took. That needs no model.
 */
bool measured_tlb_gain(const struct mapping_heat *mapping, double *gain);
/*
 * The model's gain is a mean over hits and misses, as random accesses to that footprint have them.
 * This is what to multiply it by, given the misses that were measured; 1 if none were.
 */
double measured_tlb_factor(const struct process_heat *process, const struct mapping_heat *mapping,
			   double footprint_bytes, double reach_bytes);
