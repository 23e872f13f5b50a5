/* Questions about a heat that is made. */
#include "analysis/heat.h"

#include "util/bisect.h"

struct region_span regions_within(struct region_span regions, uint64_t start, uint64_t end)
{
	size_t low = bisect(at, regions.count, regions.items[at].start < start), high = low;

	while (high < regions.count && regions.items[high].start < end)
		high++;
	return (struct region_span){ high > low ? regions.items + low : NULL, high - low };
}

struct extent_span extents_within(struct extent_span extents, uint64_t start, uint64_t end)
{
	size_t low = bisect(at, extents.count, extents.items[at].end <= start), high = low;

	while (high < extents.count && extents.items[high].start < end)
		high++;
	return (struct extent_span){ high > low ? extents.items + low : NULL, high - low };
}

double regions_weight(struct region_span regions)
{
	double weight = 0;

	vec_each(region, &regions)
		weight += (double)region->weight;
	return weight;
}

bool mapping_is_shared_memory(const struct profile *profile, const struct profile_mapping *mapping)
{
	/* The last two are in snapshots from before segments had names of ours. */
	static const char *const prefixes[] = { "[", "/dev/shm/", "/memfd:", "/dev/zero", "/SYSV" };

	for (size_t i = 0; (mapping->flags & MAPPING_SHARED) && i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(profile_text(profile, mapping->name), prefixes[i]))
			return true;
	return false;
}

bool heat_thp_counts(const struct profile *profile, const struct process_heat *process,
		     struct thp_counts *counts)
{
	bool is_known = false;

	*counts = (struct thp_counts){ 0 };
	vec_each(run, &profile->runs) {
		if (run->host != process->run->host || !run->counts_thp ||
		    run->start_unix_ns < process->service->first_unix_ns ||
		    run->start_unix_ns >= (process->service->last_unix_ns ?: UINT64_MAX))
			continue;
		is_known = true;
		counts->faults += run->thp.faults;
		counts->fallbacks += run->thp.fallbacks;
		counts->splits += run->thp.splits;
		counts->compaction_stalls += run->thp.compaction_stalls;
	}
	return is_known;
}
