#include "profile/busiest.h"

#include <sys/param.h>

#include "profile/merge.h"
#include "profile/siblings.h"
#include "util/scope.h"

enum {
	KEPT_RECORDS = BOUNDED_MERGE_RECORDS / 2,
	/* The advice on a process can take far more memory than its records. */
	FINAL_PROCESSES = 250,
};

static size_t count_records(const struct profile *profile)
{
	return (size_t)profile->processes.count + profile->rows.count + profile->regions.count +
	       profile->mappings.count + profile->extents.count;
}

/* A server that forks for each request has too many processes to keep, and too few in each. */
static uint32_t *pool_the_ended(const struct profile *profile, struct totals *totals,
				const bool *kept)
{
	scoped_free bool *pooled = mem_alloc(profile->processes.count + 1, sizeof(*pooled));

	table_each(const struct profile_process, process, &profile->processes) {
		uint32_t id = table_id(&profile->processes, process);

		pooled[id] =
			kept[id] && process->has_ended && totals[id].samples < LEAST_JUDGED_SAMPLES;
	}
	uint32_t *stand_ins = siblings_stand_ins(profile, totals, pooled);

	for (uint32_t id = 1; id <= profile->processes.count; id++) {
		if (stand_ins[id] == id)
			continue;
		totals_add(&totals[stand_ins[id]], &totals[id]);
		totals[id] = (struct totals){ 0 };
	}
	return stand_ins;
}

static struct census_candidate *candidates_by_process(const struct profile *profile)
{
	struct census_candidate *all = mem_alloc(profile->processes.count + 1, sizeof(*all));

	for (uint32_t id = 0; id <= profile->processes.count; id++)
		all[id] = (struct census_candidate){ census_key_of_process(profile, id), 1, false };
	table_each(const struct profile_row, row, &profile->rows)
		all[row->process].records++;
	table_each(const struct profile_region, region, &profile->regions)
		all[region->process].records++;
	table_each(const struct profile_mapping, mapping, &profile->mappings)
		all[mapping->process].records++;
	table_each(const struct profile_extent, extent, &profile->extents)
		all[extent->process].records++;
	return all;
}

static bool is_outdated(void *record, void *latest_by_process)
{
	const struct profile_extent *extent = record;

	return extent->measured_unix_ns < ((uint64_t *)latest_by_process)[extent->process];
}

/* Advice reads only the last measurement of a process, and a long-lived one has thousands. */
static void drop_outdated_extents(struct profile *profile)
{
	scoped_free uint64_t *latest = mem_alloc(profile->processes.count + 1, sizeof(*latest));

	table_each(const struct profile_extent, extent, &profile->extents)
		latest[extent->process] = MAX(latest[extent->process], extent->measured_unix_ns);
	table_remove_if(&profile->extents, is_outdated, latest);
}

static void reduce(struct bounded_merge *busiest, size_t most_processes)
{
	scoped_profile *large = busiest->profile;
	size_t count = large->processes.count + 1;

	mem_return_large_blocks();
	drop_outdated_extents(large);
	scoped_free struct census_candidate *candidates = candidates_by_process(large);
	scoped_free bool *kept = mem_alloc(count, sizeof(*kept));

	census_choose(&busiest->census, candidates, count,
		      (struct census_room){ KEPT_RECORDS, most_processes });
	for (size_t id = 0; id < count; id++)
		kept[id] = candidates[id].kept;
	busiest->profile = profile_create();
	/* Rows of like runs are joined already, which PART_TIMES spares doing again. */
	profile_merge_processes(busiest->profile, large, BUSIEST_PARTS | PART_TIMES, kept, NULL);
	busiest->reduced_records = count_records(busiest->profile);
	busiest->was_reduced = true;
}

void busiest_add(void *state, const struct profile *profile)
{
	struct bounded_merge *busiest = state;
	scoped_free bool *kept = mem_alloc(profile->processes.count + 1, sizeof(*kept));
	scoped_free struct totals *totals = totals_by_process(profile);

	if (bounded_merge_is_full(busiest, count_records(busiest->profile)))
		reduce(busiest, KEPT_RECORDS);
	census_next_round(&busiest->census);
	for (uint32_t id = 0; id <= profile->processes.count; id++)
		kept[id] = filter_matches_owner(busiest->filter, profile, id, 0);
	table_each(const struct profile_process, process, &profile->processes)
		if (*busiest->boot_id &&
		    !same_text(profile_text(profile, process->boot_id), busiest->boot_id))
			kept[table_id(&profile->processes, process)] = false;
	scoped_free uint32_t *stand_ins = pool_the_ended(profile, totals, kept);

	for (uint32_t id = 0; id <= profile->processes.count; id++)
		if (kept[id] && totals[id].samples)
			census_count(&busiest->census, census_key_of_process(profile, id),
				     totals[id].weight, totals[id].samples);
	profile_merge_processes(busiest->profile, profile, BUSIEST_PARTS, kept, stand_ins);
}

void busiest_finish(struct bounded_merge *busiest)
{
	struct dropped *dropped = &busiest->dropped;

	if (!busiest->was_reduced)
		return;
	reduce(busiest, FINAL_PROCESSES);
	const struct profile *profile = busiest->profile;
	scoped_free struct totals *totals = totals_by_process(profile);

	dropped->samples = dropped->of_samples = busiest->census.samples;
	for (uint32_t id = 0; id <= profile->processes.count; id++) {
		uint64_t all = census_samples(&busiest->census, census_key_of_process(profile, id));

		dropped->samples -= totals[id].samples;
		if (id && all > totals[id].samples)
			vec_push(&dropped->shortfalls,
				 (struct shortfall){ id, 0, all - totals[id].samples });
	}
}
