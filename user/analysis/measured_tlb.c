#include "analysis/measured_tlb.h"

#include <math.h>
#include <sys/param.h>

enum {
	LEAST_MEASURED_SAMPLES = 50,
};

/* Of the loads' waiting. With less, no gain would be worth a word. */
#define LEAST_COSTLY_SHARE 0.02
#define HIGHEST_GAIN 0.9

/* Zeroed if there are too few samples. */
static struct tlb_cycles cycles_of(const struct mapping_heat *mapping)
{
	struct tlb_cycles cycles = { 0 };
	uint64_t samples = 0;

	vec_each(region, &mapping->data) {
		tlb_cycles_add(&cycles, &region->tlb_cycles);
		samples += region->tlb_cycles.all ? region->tlb_measured_samples : 0;
	}
	return samples >= LEAST_MEASURED_SAMPLES ? cycles : (struct tlb_cycles){ 0 };
}

static bool is_timed(struct tlb_cycles cycles)
{
	return cycles.timed > cycles.all / 2;
}

/* A PMU measures all loads from base pages, and the gain is put on the scattered ones. */
static double of_scattered(const struct access_costs *costs, uint64_t part, uint64_t whole)
{
	return (double)part / (double)whole *
	       (costs->scattered + costs->sequential + costs->tlb_hit) / fmax(costs->scattered, 1);
}

void measured_tlb_settle_hits(struct mapping_heat *mapping)
{
	struct tlb_cycles cycles = cycles_of(mapping);
	struct access_costs *costs = &mapping->costs;

	if (!cycles.all || of_scattered(costs, MAX(cycles.missed, cycles.refill), cycles.all) >=
				   LEAST_COSTLY_SHARE)
		return;
	costs->tlb_hit += costs->scattered;
	costs->scattered = costs->chased = costs->cached = 0;
}

bool measured_tlb_gain(const struct mapping_heat *mapping, double *gain)
{
	struct tlb_cycles cycles = cycles_of(mapping);

	if (is_timed(cycles))
		*gain = fmin(of_scattered(&mapping->costs, cycles.refill, cycles.timed),
			     HIGHEST_GAIN);
	return is_timed(cycles);
}

double measured_tlb_factor(const struct process_heat *process, const struct mapping_heat *mapping,
			   double footprint_bytes, double reach_bytes)
{
	const struct access_costs *costs = &mapping->costs;
	struct tlb_cycles cycles = cycles_of(mapping);
	double modelled = 1 - reach_bytes / fmax(footprint_bytes, 2 * reach_bytes);

	/* Rows that have a TLB result have left their hits out of `scattered` already. */
	if (process->run->unit == UNIT_ACCESSES)
		return 1 + costs->tlb_missed / costs->scattered * (1 / modelled - 1);
	/* A latency threshold hides hits, so these results may only lower the gain. */
	return cycles.all ? fmin(of_scattered(costs, cycles.missed, cycles.all) / modelled, 1) : 1;
}
