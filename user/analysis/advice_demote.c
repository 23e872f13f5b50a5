/* Finds huge pages that the samples prove to be cold. Having no sample is not yet proof. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "analysis/advice_parts.h"
#include "analysis/segments.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	LEAST_SAMPLES = 200,
	LEAST_REGIONS = 8,
	/* A hot range may reach past its last sample, by a stretch that should have had these. */
	MARGIN_SAMPLES = 5,
	/* An access with no address may be anywhere, so at most one in this many may lack it. */
	ACCESSES_PER_UNPLACED = 4,
};

/* Of the process's accesses, all its cold ranges together may get this share at the most. */
#define MOST_COLD_SHARE 0.05
#define MOST_RELATIVE_DENSITY 0.25

struct cold_range {
	const struct mapping_heat *mapping;
	struct segment segment;
	double most_samples;
};

typedef VEC(struct cold_range) cold_range_list;

/* Close to the 97.5% upper confidence limit of a Poisson count. */
static double upper_limit(double samples)
{
	return samples + 2 * sqrt(samples + 1) + 2;
}

static uint64_t margin_towards(const struct segment *segment, const struct segment *neighbour)
{
	if (segment_density(neighbour) <= segment_density(segment))
		return 0;
	return (uint64_t)ceil(MARGIN_SAMPLES / segment_density(neighbour));
}

static void add_candidates(const struct mapping_heat *mapping, const segment_list *segments,
			   uint64_t unplaced_samples, cold_range_list *candidates)
{
	for (size_t i = 0; i < segments->count; i++) {
		const struct segment *segment = &segments->items[i];
		uint64_t before = i ? margin_towards(segment, segment - 1) : 0;
		uint64_t after = i + 1 < segments->count ? margin_towards(segment, segment + 1) : 0;

		if (before + after < segment->end - segment->first)
			vec_push(candidates, { mapping,
					       { segment->first + before, segment->end - after,
						 segment->samples },
					       (double)(segment->samples + unplaced_samples) });
	}
}

static void search_mapping(const struct process_heat *process, const struct mapping_heat *mapping,
			   cold_range_list *candidates)
{
	uint64_t region_bytes = process->run->pmd_page_bytes;
	place_list places = { 0 };
	segment_list segments = { 0 };

	vec_each(region, &mapping->data)
		vec_push(&places, { region->start / region_bytes, region->samples });
	segments_find(&places, mapping->mapping.start / region_bytes,
		      howmany(mapping->mapping.end, region_bytes), &segments);
	/* Samples that found the table of regions full may belong to any segment. */
	add_candidates(mapping, &segments, process->regionless_samples, candidates);
	vec_free(&places);
	vec_free(&segments);
}

static double highest_density(const struct cold_range *range)
{
	return upper_limit(range->most_samples) /
	       (double)(range->segment.end - range->segment.first);
}

static int compare_densities(const void *left, const void *right)
{
	return compare_numbers(highest_density(left), highest_density(right));
}

static double mean_density(const struct process_heat *process)
{
	double bytes = 0;

	vec_each(mapping, &process->mappings)
		bytes += (double)mapping->mapping.resident_bytes;
	return (double)process->sized_samples * (double)process->run->pmd_page_bytes /
	       fmax(bytes, 1);
}

/* Where the kernel did not say which regions are huge, the count for the whole mapping must do. */
static uint64_t add_huge_part(struct advice *advice, const struct cold_range *cold)
{
	const struct profile_mapping *mapping = &cold->mapping->mapping;
	uint64_t region_bytes = advice->process->run->pmd_page_bytes;
	struct advice_range range = { MAX(cold->segment.first * region_bytes, mapping->start),
				      MIN(cold->segment.end * region_bytes, mapping->end),
				      cold->mapping, 0 };
	bool mostly_huge = mapping->huge_bytes >= (mapping->end - mapping->start) / 10 * 9;

	return advice_add_range(advice, range,
				1U << PAGES_HUGE | (mostly_huge ? 1U << PAGES_UNKNOWN : 0));
}

/* Returns the samples in them. */
static double take_coldest(struct advice *advice, cold_range_list *candidates)
{
	double accesses = (double)advice->process->sized_samples, samples = 0;
	double densest = MOST_RELATIVE_DENSITY * mean_density(advice->process);

	vec_sort(candidates, compare_densities);
	vec_each(cold, candidates) {
		if (highest_density(cold) > densest)
			break;
		if (upper_limit(samples + cold->most_samples) <= MOST_COLD_SHARE * accesses &&
		    add_huge_part(advice, cold))
			samples += cold->most_samples;
	}
	return samples;
}

/* A hugetlb segment's pool is reserved whole, however it is used. */
static bool may_be_cold(const struct mapping_heat *heat)
{
	const uint32_t reserved = MAPPING_HUGETLB | MAPPING_SHARED;

	return heat->mapping.huge_bytes && !(heat->mapping.flags & MAPPING_EXEC) &&
	       (heat->mapping.flags & reserved) != reserved;
}

static void advise_object(const struct profile *profile, struct advice advice, advice_list *list)
{
	const struct process_heat *process = advice.process;
	uint64_t all_samples = advice.object ? advice.object->samples : process->samples;
	cold_range_list candidates = { 0 };
	struct gain_model model;

	vec_each(mapping, &process->mappings)
		if (mapping->object == advice.object && may_be_cold(mapping))
			search_mapping(process, mapping, &candidates);
	double samples = take_coldest(&advice, &candidates);
	double most_share = upper_limit(samples) / (double)all_samples;

	vec_free(&candidates);
	if (advice.bytes < LEAST_REGIONS * process->run->pmd_page_bytes) {
		advice_deinit(&advice);
		return;
	}
	gain_model_init(&model, profile, process->run);
	advice.share = samples / (double)all_samples;
	advice.gain.low =
		-(int)ceil(100 * most_share * gain_on_data(&model, (double)advice.bytes, 1));
	advice.calibrated = model.calibrated;
	advice.memory_bytes = advice.bytes;
	advice.memory_known = true;
	advice.reason =
		str_format("%s of huge pages got %.0f of its %" PRIu64
			   " samples, so at most %.1f%% of them in the long run",
			   format_size(advice.bytes).text, samples, all_samples, 100 * most_share);
	vec_push(list, advice);
}

void advise_demotion(const struct profile *profile, const struct process_heat *process,
		     advice_list *list)
{
	scoped(table_clear) struct table objects = TABLE_SET(const struct memory_object *);

	if (process->sized_samples < LEAST_SAMPLES ||
	    process->unplaced_samples * ACCESSES_PER_UNPLACED >
		    process->sized_samples + process->unplaced_samples)
		return;
	vec_each(mapping, &process->mappings) {
		bool is_new = false;

		if (may_be_cold(mapping) && heat_speaks_for(process, mapping))
			table_put(&objects, &mapping->object, &is_new);
		if (is_new)
			advise_object(profile,
				      (struct advice){ process, mapping->object, ADVICE_DEMOTE,
						       .target = ADVICE_DATA },
				      list);
	}
}
