#include "analysis/hot_ranges.h"

#include <math.h>
#include <sys/param.h>

#include "analysis/segments.h"

/* A PMU counts accesses, and does not say how much of the time they take. */
#define ASSUMED_TIME_IN_ACCESSES 0.5
/* Accesses with no address are taken to go where the others do, up to this many for each. */
#define MOST_UNPLACED_PER_PLACED 0.5
/* Measured misses prove a footprint well past the TLB's reach, whatever else we infer. */
#define REACHES_WHEN_MISSING 8

struct search {
	const struct profile *profile;
	const struct process_heat *process;
	enum advice_target target;
	hot_range_list *ranges;
};

double share_of_time(const struct process_heat *process, double cost)
{
	double placed = (double)process->sized_samples,
	       unplaced = (double)process->unplaced_samples;
	double share = cost > 0 ? cost / process->cost : 0;

	share *= 1 + (placed > 0 ? fmin(unplaced / placed, MOST_UNPLACED_PER_PLACED) : 0);
	return fmin(share, 1) *
	       (process->run->unit == UNIT_ACCESSES ? ASSUMED_TIME_IN_ACCESSES : 1);
}

static uint64_t scattered_samples(const struct search *search, const struct profile_region *region)
{
	if (region->tlb_measured_samples)
		return MIN(region->tlb_miss_samples, region_base_samples(region));
	if (site_is_sequential(search->profile, region->site,
			       search->process->run->base_page_bytes))
		return 0;
	return region_base_samples(region);
}

/* A region knows only its heaviest site. Where scans hide most of the rest, all samples count. */
static bool scans_hide_the_rest(const struct search *search, const struct mapping_heat *mapping)
{
	const struct access_costs *costs = &mapping->costs;
	double scattered = 0, all = 0;

	if (costs->tlb_missed > 0)
		return false;
	vec_each(region, &mapping->data) {
		scattered += (double)scattered_samples(search, region);
		all += (double)region_base_samples(region);
	}
	return 2 * scattered * (costs->scattered + costs->sequential) < all * costs->scattered;
}

static struct region_span regions_of(const struct search *search,
				     const struct mapping_heat *mapping)
{
	return search->target == ADVICE_CODE ? mapping->code : mapping->data;
}

static uint64_t find_places(const struct search *search, const struct mapping_heat *mapping,
			    place_list *places)
{
	struct region_span regions = regions_of(search, mapping);
	bool all = search->target == ADVICE_CODE || scans_hide_the_rest(search, mapping);
	uint64_t total = 0;

	vec_each(region, &regions) {
		uint64_t samples =
			all ? region_base_samples(region) : scattered_samples(search, region);

		if (samples)
			vec_push(places,
				 { region->start / search->process->run->pmd_page_bytes, samples });
		total += samples;
	}
	return total;
}

static void add_segment(const struct search *search, const struct mapping_heat *mapping,
			const struct segment *segment, double share)
{
	uint64_t region_bytes = search->process->run->pmd_page_bytes;
	uint64_t start = segment->first * region_bytes, end = segment->end * region_bytes;
	struct region_span regions = regions_within(regions_of(search, mapping), start, end);
	struct heat_cell cell = heat_of_range(mapping, start, end);
	uint64_t present_bytes = cell.end - cell.start;
	struct hot_range range = { mapping, align_up(cell.start, region_bytes), .share = share };

	if (cell.measured && cell.resident_bytes > cell.huge_bytes)
		present_bytes = cell.resident_bytes - cell.huge_bytes;
	range.end = MAX(range.start, align_down(cell.end, region_bytes));
	range.used_bytes =
		fmin((double)(end - start) * share_of_pages_used(regions), (double)present_bytes);
	vec_push(search->ranges, range);
}

static void search_mapping(const struct search *search, const struct mapping_heat *mapping)
{
	uint64_t region_bytes = search->process->run->pmd_page_bytes;
	place_list places = { 0 };
	segment_list segments = { 0 };
	double samples = (double)find_places(search, mapping, &places);
	/* Rows are exact where the table of regions overflowed, so they give the total. */
	double share = search->target == ADVICE_CODE
			       ? samples / (double)search->process->samples
			       : share_of_time(search->process, mapping->costs.scattered);

	segments_find(&places, mapping->mapping.start / region_bytes,
		      howmany(mapping->mapping.end, region_bytes), &segments);
	vec_each(segment, &segments)
		if (segment->samples && share > 0)
			add_segment(search, mapping, segment,
				    share * (double)segment->samples / samples);
	vec_free(&places);
	vec_free(&segments);
}

static double density(const struct hot_range *range)
{
	return range->share / range->used_bytes;
}

static int compare_densities(const void *left, const void *right)
{
	return compare_numbers(density(right), density(left));
}

/*
 * Between two uses of a page, the process touches all the pages that are hotter, and of the colder
 * ones a share in proportion to their heat.
 */
static void set_footprints(hot_range_list *ranges)
{
	double hotter_bytes = 0, colder_share = 0;

	vec_sort(ranges, compare_densities);
	vec_each(range, ranges)
		colder_share += range->share;
	vec_each(range, ranges) {
		hotter_bytes += range->used_bytes;
		colder_share -= range->share;
		range->footprint_bytes = hotter_bytes + fmax(colder_share, 0) / density(range);
	}
}

static double gain_of_data(const struct hot_range *range, const struct gain_model *model)
{
	const struct access_costs *costs = &range->mapping->costs;
	double footprint_bytes = range->footprint_bytes;

	if (2 * costs->tlb_missed > costs->scattered)
		footprint_bytes = fmax(footprint_bytes, REACHES_WHEN_MISSING * model->reach_bytes);
	return gain_on_data(model, footprint_bytes, costs->chased / costs->scattered);
}

void hot_ranges_find(const struct profile *profile, const struct process_heat *process,
		     const struct gain_model *model, enum advice_target target,
		     hot_range_list *ranges)
{
	struct search search = { profile, process, target, ranges };

	vec_each(mapping, &process->mappings)
		search_mapping(&search, mapping);
	set_footprints(ranges);
	vec_each(range, ranges)
		range->gain =
			range->share * (target == ADVICE_CODE
						? gain_on_code(process->run, range->footprint_bytes)
						: gain_of_data(range, model));
}
