#include "analysis/page_runs.h"

#include <sys/param.h>

#include "analysis/gain.h"
#include "util/clock.h"

/* Of a region's faults: far more than one filling takes, and enough to tell how full it gets. */
#define REFILL_NS (30 * NS_PER_MS)
#define REFILL_SAMPLES 30

static uint64_t less(uint64_t from, uint64_t amount)
{
	return from - MIN(from, amount);
}

enum page_state page_state_of(uint64_t bytes, uint64_t resident_bytes, uint64_t huge_bytes,
			      uint64_t cow_bytes, uint64_t lazy_free_bytes)
{
	if (!resident_bytes)
		return PAGES_ABSENT;
	if (huge_bytes >= bytes)
		return PAGES_HUGE;
	if (cow_bytes)
		return PAGES_COW;
	/* An old kernel tells how much of a mapping is huge, but not which part. */
	if (huge_bytes)
		return PAGES_UNKNOWN;
	return less(resident_bytes, lazy_free_bytes) < bytes / 2 ? PAGES_SPARSE : PAGES_BASE;
}

uint64_t lazy_free_share(uint64_t lazy_free_bytes, uint64_t resident_bytes, uint64_t part_bytes)
{
	if (lazy_free_bytes >= resident_bytes)
		return lazy_free_bytes ? part_bytes : 0;
	return (uint64_t)((double)part_bytes * (double)lazy_free_bytes / (double)resident_bytes);
}

static struct page_run run_of_extent(const struct profile_mapping *mapping,
				     const struct profile_extent *extent, uint64_t start,
				     uint64_t end)
{
	uint64_t bytes = extent->end - extent->start;
	uint64_t own_bytes = less(extent->resident_bytes, extent->cow_bytes);
	uint64_t lazy_free_bytes =
		lazy_free_share(mapping->lazy_free_bytes, mapping->resident_bytes, own_bytes);
	double part = (double)(end - start) / (double)bytes;

	return (struct page_run){
		start,
		end,
		page_state_of(bytes, extent->resident_bytes, extent->huge_bytes, extent->cow_bytes,
			      lazy_free_bytes),
		extent->cow_measured,
		(uint64_t)((double)less(bytes, own_bytes - lazy_free_bytes) * part + 0.5),
		(uint64_t)((double)lazy_free_bytes * part + 0.5)
	};
}

/* Pages that were not read can hold no more than the mapping's totals leave over for them. */
static struct page_run run_of_gap(const struct mapping_heat *heat, uint64_t start, uint64_t end)
{
	uint64_t resident_bytes = heat->mapping.resident_bytes, cow_bytes = heat->mapping.cow_bytes;
	struct page_run run = { start, end, .state = PAGES_UNKNOWN };

	if (!(heat->mapping.flags & MAPPING_MEASURED))
		return run;
	vec_each(extent, &heat->extents) {
		resident_bytes = less(resident_bytes, extent->resident_bytes);
		cow_bytes = less(cow_bytes, extent->cow_bytes);
	}
	uint64_t lazy_free_bytes = lazy_free_share(heat->mapping.lazy_free_bytes,
						   heat->mapping.resident_bytes, resident_bytes);

	if (resident_bytes - lazy_free_bytes < (end - start) / 2) {
		run.state = PAGES_SPARSE;
		run.added_bytes = end - start - less(resident_bytes, cow_bytes + lazy_free_bytes);
		run.lazy_free_bytes = MIN(lazy_free_bytes, run.added_bytes);
	} else if (cow_bytes > resident_bytes / 2) {
		run.state = PAGES_COW;
		run.added_bytes = end - start;
	}
	return run;
}

/* A buffer that is filled and given back over and over may have been caught empty. */
static bool is_refilled(const struct mapping_heat *mapping, const struct page_run *run)
{
	struct region_span faults = regions_within(mapping->base_faults, run->start, run->end);

	if (mapping->object || faults.count * mapping->region_bytes < run->end - run->start)
		return false;
	vec_each(region, &faults)
		if (region->samples < REFILL_SAMPLES || region->weight < REFILL_NS)
			return false;
	return share_of_pages_used(mapping, faults) > 0.5;
}

page_run_list page_runs_of(const struct mapping_heat *mapping, uint64_t start, uint64_t end)
{
	struct extent_span extents = extents_within(mapping->extents, start, end);
	page_run_list runs = { 0 };

	vec_each(extent, &extents) {
		uint64_t extent_end = MIN(extent->end, end);

		if (start < extent->start)
			vec_push(&runs, run_of_gap(mapping, start, extent->start));
		start = MAX(start, extent->start);
		if (start < extent_end)
			vec_push(&runs,
				 run_of_extent(&mapping->mapping, extent, start, extent_end));
		start = MAX(start, extent_end);
	}
	if (start < end)
		vec_push(&runs, run_of_gap(mapping, start, end));
	vec_each(run, &runs)
		if ((run->state == PAGES_ABSENT || run->state == PAGES_SPARSE) &&
		    is_refilled(mapping, run))
			run->state = PAGES_BASE;
	return runs;
}
