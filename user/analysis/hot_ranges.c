#include "analysis/hot_ranges.h"

#include <math.h>
#include <sys/param.h>

#include "analysis/measured_tlb.h"
#include "analysis/segments.h"
#include "util/bisect.h"
#include "util/scope.h"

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
	if (region->tlb_measured_samples && search->process->run->unit == UNIT_ACCESSES)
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

static uint64_t samples_of(const place_list *places, const struct segment *segment)
{
	uint64_t samples = 0;

	for (size_t i = bisect(at, places->count, places->items[at].place < segment->first);
	     i < places->count && places->items[i].place < segment->end; i++)
		samples += places->items[i].samples;
	return samples;
}

static int compare_places(const void *left, const void *right)
{
	const struct sampled_place *a = left, *b = right;

	return compare_numbers(a->place, b->place);
}

/* Accesses and faults in one list. */
static place_list places_of_both(const place_list *accesses, const place_list *faults)
{
	place_list both = { 0 };
	size_t count = 0;

	vec_each(place, accesses)
		vec_push(&both, *place);
	vec_each(place, faults)
		vec_push(&both, *place);
	vec_sort(&both, compare_places);
	vec_each(place, &both)
		if (count && both.items[count - 1].place == place->place)
			both.items[count - 1].samples += place->samples;
		else
			both.items[count++] = *place;
	both.count = count;
	return both;
}

/* Where there are no samples to go by, each region has an even part. */
static double part_in(const place_list *places, const struct segment *segment,
		      const struct segment *whole)
{
	uint64_t all = samples_of(places, whole);

	return all ? (double)samples_of(places, segment) / (double)all
		   : (double)(segment->end - segment->first) / (double)(whole->end - whole->first);
}

static void add_segment(const struct search *search, const struct mapping_heat *mapping,
			const struct segment *segment, double share, double kernel_share)
{
	uint64_t region_bytes = search->process->run->pmd_page_bytes;
	uint64_t start = segment->first * region_bytes, end = segment->end * region_bytes;
	struct region_span regions = regions_within(regions_of(search, mapping), start, end);
	struct heat_cell cell = heat_of_range(mapping, start, end);
	uint64_t present_bytes = cell.end - cell.start;
	struct hot_range range = { mapping, align_up(cell.start, region_bytes), .share = share,
				   .kernel_share = kernel_share };

	if (cell.measured && cell.resident_bytes > cell.huge_bytes)
		present_bytes = cell.resident_bytes - cell.huge_bytes;
	range.end = MAX(range.start, align_down(cell.end, region_bytes));
	range.is_small = align_up(mapping->mapping.start, region_bytes) + region_bytes >
			 mapping->mapping.end;
	range.used_bytes = fmin((double)(end - start) * share_of_pages_used(mapping, regions),
				(double)present_bytes);
	vec_push(search->ranges, range);
}

static void search_mapping(const struct search *search, const struct mapping_heat *mapping)
{
	const struct process_heat *process = search->process;
	uint64_t region_bytes = process->run->pmd_page_bytes;
	struct segment whole = { mapping->mapping.start / region_bytes,
				 howmany(mapping->mapping.end, region_bytes), 0 };
	bool is_code = search->target == ADVICE_CODE;
	place_list accesses = { 0 }, faults = { 0 };
	segment_list segments = { 0 };
	double samples = (double)find_places(search, mapping, &accesses);
	/* Rows are exact where the table of regions overflowed, so they give the total. */
	double share = is_code ? samples / (double)heat_all_samples(process, mapping)
			       : share_of_time(process, mapping->costs.scattered);
	double kernel_share = is_code == !!(mapping->mapping.flags & MAPPING_EXEC)
				      ? mapping->costs.kernel / process->cost
				      : 0;

	vec_each(region, &mapping->base_faults)
		if (kernel_share > 0)
			vec_push(&faults, { region->start / region_bytes, region->samples });
	place_list both = places_of_both(&accesses, &faults);

	segments_find(&both, whole.first, whole.end, &segments);
	vec_each(segment, &segments) {
		double own =
			samples > 0 ? share * (double)samples_of(&accesses, segment) / samples : 0;
		double kernel =
			kernel_share > 0 ? kernel_share * part_in(&faults, segment, &whole) : 0;

		if (own > 0 || kernel > 0)
			add_segment(search, mapping, segment, own, kernel);
	}
	vec_free(&accesses);
	vec_free(&faults);
	vec_free(&both);
	vec_free(&segments);
}

static double density(const struct hot_range *range)
{
	return range->share / fmax(range->used_bytes, 1);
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
		if (range->share <= 0)
			break;
		hotter_bytes += range->used_bytes;
		colder_share -= range->share;
		range->footprint_bytes = hotter_bytes + fmax(colder_share, 0) / density(range);
		/* Each process needs entries of its own for the same pages. */
		if (range->mapping->object && (range->mapping->mapping.flags & MAPPING_SHARED))
			range->footprint_bytes *= range->mapping->object->tlb_sharers;
	}
}

static double gain_of_data(const struct process_heat *process, const struct hot_range *range,
			   const struct gain_model *model)
{
	const struct access_costs *costs = &range->mapping->costs;
	const struct memory_object *object = range->mapping->object;
	double footprint_bytes = range->footprint_bytes;

	if (range->share <= 0)
		return 0;
	if (2 * costs->tlb_missed > costs->scattered)
		footprint_bytes = fmax(footprint_bytes, REACHES_WHEN_MISSING * model->reach_bytes);
	return measured_tlb_factor(process, range->mapping, footprint_bytes, model->reach_bytes) *
	       gain_on_shared_data(model, footprint_bytes, costs->chased / costs->scattered,
				   object ? object->page_tables / object->tlb_sharers : 1);
}

struct missing_time {
	const struct mapping_heat *mapping;

	double share;
};

/* No more of a mapping's time can miss the TLB than is not on cached data. */
static void discount_cached(const struct process_heat *process, hot_range_list *ranges)
{
	scoped(table_clear) struct table times = TABLE(struct missing_time, share);

	vec_each(range, ranges)
		if (range->gain > 0)
			((struct missing_time *)table_put(&times, &range->mapping, NULL))->share +=
				range->share;
	vec_each(range, ranges) {
		const struct missing_time *missing = table_find(&times, &range->mapping);
		const struct access_costs *costs = &range->mapping->costs;

		if (missing)
			range->gain *=
				fmin(share_of_time(process, costs->scattered - costs->cached) /
					     missing->share,
				     1);
	}
}

static void set_gains(const struct process_heat *process, const struct gain_model *model,
		      enum advice_target target, hot_range_list *ranges)
{
	double missing_share = 0, kernel_share = 0;

	vec_each(range, ranges) {
		range->gain = target == ADVICE_CODE
				      ? gain_on_code(process->run, range->footprint_bytes)
				      : gain_of_data(process, range, model);
		range->misses_tlb = range->gain > 0;
		missing_share += range->misses_tlb ? range->share : 0;
		kernel_share += range->kernel_share;
	}
	if (target == ADVICE_DATA)
		discount_cached(process, ranges);
	vec_each(range, ranges) {
		if (target == ADVICE_DATA && process->run->unit == UNIT_CPU_TIME)
			range->gain = gain_amid_other_work(range->gain, missing_share);
		if (target == ADVICE_DATA && range->share > 0 &&
		    measured_tlb_gain(range->mapping, &range->gain))
			range->misses_tlb = range->gain > 0;
		range->gain = range->share * range->gain +
			      range->kernel_share * gain_per_kernel_share(kernel_share);
	}
}

void hot_ranges_find(const struct profile *profile, const struct process_heat *process,
		     const struct gain_model *model, enum advice_target target,
		     hot_range_list *ranges)
{
	struct search search = { profile, process, target, ranges };

	vec_each(mapping, &process->mappings)
		if (mapping_can_be_judged(process, mapping))
			search_mapping(&search, mapping);
	set_footprints(ranges);
	set_gains(process, model, target, ranges);
}
