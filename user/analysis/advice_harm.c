/* Finds huge pages that cost more to get than they give: new ones, of which little is used. */
#include <math.h>

#include "analysis/advice_parts.h"
#include "util/units.h"

/* On base pages, each page that is touched costs a fault: this many times as long as a touch. */
#define FAULT_PER_TOUCH 100
/* Faulting in all of a region by base pages takes this many times as long as one huge fault. */
#define BASE_PER_HUGE_FAULTS 8
/* No machine takes longer to zero a huge page, for each byte. */
#define SLOWEST_ZEROING_NS_PER_BYTE 0.5

struct waste {
	double faults; /* the cost of getting huge pages */
	double uses;   /* that of the accesses to them */
	double used;   /* the share of their base pages that is touched, at most */
};

static bool may_be_huge(const struct process_heat *process, const struct mapping_heat *heat)
{
	return !(heat->mapping.flags & (MAPPING_SHARED | MAPPING_FILE | MAPPING_HUGETLB)) &&
	       process->process->thp_disabled != ANSWER_YES;
}

static void add_faulted_ranges(struct advice *advice, const struct mapping_heat *mapping,
			       struct waste *waste, double *used_weight)
{
	uint64_t region_bytes = advice->process->run->pmd_page_bytes;

	vec_each(region, &mapping->huge_faults) {
		struct advice_range range = { region->start, region->start + region_bytes, mapping,
					      1 };

		advice_add_range(advice, range, ~0U);
	}
	double faults = regions_weight(mapping->huge_faults);

	waste->faults += faults;
	waste->uses += faults > 0 ? regions_weight(mapping->data) : 0;
	*used_weight += faults * share_of_pages_used(mapping, mapping->data);
}

static struct waste find_by_faults(struct advice *advice)
{
	struct waste waste = { 0 };
	double used_weight = 0;

	vec_each(mapping, &advice->process->mappings)
		if (may_be_huge(advice->process, mapping))
			add_faulted_ranges(advice, mapping, &waste, &used_weight);
	waste.used = used_weight / fmax(waste.faults, 1);
	return waste;
}

/* Where faults have no address, all its zeroing is taken to be of the huge pages that it has. */
static struct waste find_by_zeroing(struct advice *advice)
{
	const struct process_heat *process = advice->process;
	struct waste waste = { .used = 1 };

	vec_each(mapping, &process->mappings) {
		if (mapping->base_faults.count)
			return (struct waste){ 0 };
		waste.uses +=
			mapping->costs.huge + mapping->costs.scattered + mapping->costs.sequential;
	}
	vec_each(mapping, &process->mappings)
		if (may_be_huge(process, mapping) && mapping->mapping.huge_bytes)
			advice_add_range(advice,
					 (struct advice_range){ mapping->mapping.start,
								mapping->mapping.end, mapping, 1 },
					 ~0U);
	waste.uses += process->other.unplaced + process->other.unsized;
	waste.faults = process->other.kernel[KERNEL_WORK_ZEROING];
	return waste;
}

/* What base pages would save of the zeroing, by the better of two bounds on what is touched. */
static double zeroing_saved(const struct process_heat *process, const struct waste *waste,
			    const struct thp_counts *counts)
{
	double one_sample = process->cost / (double)process->samples;
	double by_time = FAULT_PER_TOUCH * (waste->uses + one_sample) / fmax(waste->faults, 1);
	double most = counts ? (double)counts->faults * (double)process->run->pmd_page_bytes *
				       SLOWEST_ZEROING_NS_PER_BYTE
			     : INFINITY;
	double share = 1 - fmin(by_time, BASE_PER_HUGE_FAULTS * waste->used);

	return share < 0.5 ? 0 : share * fmin(waste->faults, most);
}

static char *explain(const struct advice *advice, double zeroing, double compaction)
{
	struct short_text size = format_size(advice->process->run->pmd_page_bytes);

	if (zeroing >= compaction)
		return str_format(
			"%.0f%% of its time goes to getting and zeroing new %s pages, and it uses little of each before it frees them",
			100 * advice->kernel_share, size.text);
	return str_format(
		"%.0f%% of its time goes to compacting memory, to find room for new %s pages, which is more than they save",
		100 * advice->kernel_share, size.text);
}

void advise_against_harm(const struct profile *profile, struct finding *finding, advice_list *list)
{
	const struct process_heat *process = finding->process;
	struct advice advice = { process, NULL, ADVICE_DEMOTE, ADVICE_DATA, .is_harm = true };
	struct thp_counts counts;
	struct gain_model model;

	if (process->run->unit != UNIT_CPU_TIME || process->samples < LEAST_JUDGED_SAMPLES)
		return;
	bool has_counts = heat_thp_counts(profile, process, &counts);
	struct waste waste = find_by_faults(&advice);

	if (waste.faults <= 0)
		waste = find_by_zeroing(&advice);
	double compaction = fmin(process->other.kernel[KERNEL_WORK_COMPACTION], waste.faults);

	waste.faults -= compaction;
	double zeroing = zeroing_saved(process, &waste, has_counts ? &counts : NULL);

	gain_model_init(&model, profile, process->run);
	/* Pages that are used would cost more in base faults, and in TLB misses. */
	double lost = zeroing > 0
			      ? 0
			      : waste.faults * (BASE_PER_HUGE_FAULTS - 1) +
					waste.uses * gain_on_data(&model, (double)advice.bytes, 1);

	advice.estimate = (zeroing + compaction - lost) / process->cost;
	if (advice.estimate < LEAST_GAIN || !advice.ranges.count) {
		advice_deinit(&advice);
		return;
	}
	advice.share = waste.uses / process->cost;
	advice.kernel_share = ((zeroing > 0 ? waste.faults : 0) + compaction) / process->cost;
	advice.gain = gain_range_of_demotion(advice.estimate);
	advice.reason = explain(&advice, zeroing, compaction);
	vec_each(mapping, &process->mappings)
		advice.memory_bytes += mapping->huge_faults.count ? mapping->mapping.huge_bytes : 0;
	advice.memory_known = advice.memory_bytes;
	finding->is.harm = advice.estimate;
	vec_push(list, advice);
}
