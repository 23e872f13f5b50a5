#include "analysis/sampled_data.h"

#include <sys/param.h>

#include "analysis/advice_parts.h"

/* The share of samples that are alone in their region is that of the time in regions with none. */
#define MOST_UNSEEN_SHARE 0.1

static bool is_candidate(const struct heat *heat, const struct process_heat *process,
			 const struct mapping_heat *mapping)
{
	uint32_t flags = mapping->mapping.flags;

	return mapping->data.count && heat_speaks_for(process, mapping) &&
	       (mapping->object || process->is_current) && !(flags & MAPPING_HUGETLB) &&
	       (!(flags & (MAPPING_FILE | MAPPING_SHARED)) ||
		mapping_is_shared_memory(heat->profile, &mapping->mapping));
}

/* The plan says of sparse and copy-on-write regions why it leaves them. */
static void add(struct advice *advice, const struct mapping_heat *mapping, uint64_t start,
		uint64_t end, double weight)
{
	struct advice_range range = { MAX(start, mapping->mapping.start),
				      MIN(end, mapping->mapping.end), mapping,
				      weight / (double)(end - start) };

	advice_add_range(advice, range, ~(1U << PAGES_HUGE | 1U << PAGES_ABSENT));
}

static struct advice advice_for(const struct process_heat *process,
				const struct mapping_heat *mapping)
{
	struct advice advice = { process, mapping->object, ADVICE_PROMOTE, .target = ADVICE_DATA };
	uint64_t region_bytes = process->run->pmd_page_bytes;
	double samples = 0, lone_samples = 0;

	vec_each(region, &mapping->data) {
		samples += (double)region->samples;
		lone_samples += region->samples == 1;
	}
	if (lone_samples > MOST_UNSEEN_SHARE * samples)
		add(&advice, mapping, mapping->mapping.start, mapping->mapping.end,
		    regions_weight(mapping->data));
	else
		vec_each(region, &mapping->data)
			add(&advice, mapping, region->start, region->start + region_bytes,
			    (double)region->weight);
	return advice;
}

advice_list sampled_data_as_advice(const struct heat *heat)
{
	advice_list list = { 0 };

	vec_each(process, &heat->processes) {
		vec_each(mapping, &process->mappings) {
			if (!is_candidate(heat, process, mapping))
				continue;
			struct advice advice = advice_for(process, mapping);

			if (advice.bytes)
				vec_push(&list, advice);
		}
	}
	return list;
}
