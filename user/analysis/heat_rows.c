/* What a row adds to the costs of its process and its mapping. */
#include "analysis/heat_pool.h"

static double cost_of(const struct profile_run *run, const struct totals *totals)
{
	if (run->unit != UNIT_ACCESSES)
		return (double)totals->weight;
	if (!totals->latency_samples)
		return (double)totals->weight * CACHE_HIT_CYCLES;
	return (double)totals->weight * (double)totals->latency_cycles /
	       (double)totals->latency_samples;
}

static bool is_huge(const struct profile_run *run, const struct profile_row *row)
{
	return row->facts.page_shift >= 64 || 1ULL << row->facts.page_shift >= run->pmd_page_bytes;
}

/* Misses overlap only in a loop whose next address does not wait for this load. */
static bool may_overlap(const struct profile_site *site)
{
	return site && (site->pattern == PATTERN_INDEXED || site->pattern == PATTERN_STRIDE ||
			site->pattern == PATTERN_RUNS);
}

static void add_cost(struct access_costs *costs, const struct profile *profile,
		     const struct profile_run *run, const struct profile_row *row)
{
	const struct profile_site *site = table_at(&profile->sites, row->site);
	bool missed = row->facts.memory.tlb_hit == ANSWER_NO;
	double cost = cost_of(run, &row->totals);

	if (is_huge(run, row)) {
		costs->huge += cost;
	} else if (!missed && site_is_sequential(profile, row->site, run->base_page_bytes)) {
		costs->sequential += cost;
	} else if (row->facts.memory.tlb_hit == ANSWER_YES) {
		costs->tlb_hit += cost;
	} else {
		costs->scattered += cost;
		costs->chased += may_overlap(site) ? 0 : cost;
		costs->cached += !missed && row->facts.locality == LOCALITY_CACHED ? cost : 0;
		costs->tlb_missed += missed ? cost : 0;
	}
}

static bool is_in_kernel(const struct profile *profile, const struct profile_row *row)
{
	const struct profile_site *site = table_at(&profile->sites, row->site);
	const struct profile_image *image = site ? table_at(&profile->images, site->image) : NULL;

	return row->facts.kernel_work || (image && image->kind == IMAGE_KERNEL);
}

/* Where a row that is in no mapping of the process counts; NULL if it touches no memory. */
static double *other_cost_of(struct other_costs *other, const struct profile *profile,
			     const struct profile_row *row)
{
	const struct access_facts *facts = &row->facts;

	if (is_in_kernel(profile, row))
		return &other->kernel[facts->kernel_work];
	if (facts->page_miss == PAGE_MISS_NOT_PRESENT || facts->page_miss == PAGE_MISS_NO_ACCESS)
		return NULL;
	if (facts->address_quality || facts->page_shift)
		return &other->unsized;
	if (facts->op == OP_LOAD || facts->op == OP_STORE || facts->op == OP_RMW ||
	    facts->op == OP_PREFETCH)
		return &other->unplaced;
	return facts->op == OP_UNKNOWN || facts->page_miss == PAGE_MISS_BRANCH_TARGET
		       ? &other->unknown
		       : NULL;
}

void heat_add_row(struct process_heat *process, struct mapping_heat *mapping,
		  const struct profile *profile, const struct profile_row *row)
{
	const struct profile_run *run = &profile->runs.items[row->run - 1];
	uint64_t samples = row->totals.samples;

	/* Such stores have no cost and no region, and their samples are no share of the loads'. */
	if (row->totals.weight_apart)
		return;
	if (!process->run || run->start_unix_ns > process->run->start_unix_ns)
		process->run = run;
	process->samples += samples;
	process->weight += row->totals.weight;
	process->cost += cost_of(run, &row->totals);
	if ((!mapping || !row->facts.page_shift) && row->facts.memory.tlb_hit == ANSWER_YES &&
	    !is_in_kernel(profile, row)) {
		process->other.tlb_hit += cost_of(run, &row->totals);
	} else if (!mapping) {
		double *cost = other_cost_of(&process->other, profile, row);

		if (cost)
			*cost += cost_of(run, &row->totals);
		process->unplaced_samples += cost == &process->other.unplaced ? samples : 0;
	} else if (!row->facts.page_shift) {
		add_cost(&mapping->unsized, profile, run, row);
	} else {
		process->sized_samples += samples;
		process->huge_samples += is_huge(run, row) ? samples : 0;
		mapping->samples += samples;
		add_cost(&mapping->costs, profile, run, row);
	}
}
