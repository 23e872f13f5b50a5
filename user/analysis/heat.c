#include "analysis/heat.h"

#include <sys/param.h>

#include "analysis/heat_pool.h"
#include "analysis/measured_tlb.h"

#define LAST_USER_ADDRESS (UINT64_MAX >> 1)

static bool is_region_size(uint64_t bytes)
{
	return bytes >= 1U << 16 && bytes <= 1ULL << 32;
}

/* Each process's place in the arrays that are sorted by process. */
struct joining {
	struct process_heat heat;
	struct region_span regions[REGION_KINDS];
	struct extent_span extents;
	uint64_t measured_unix_ns;
};

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping_heat *a = left, *b = right;

	return compare_numbers(a->mapping.start, b->mapping.start);
}

static int compare_extents(const void *left, const void *right)
{
	const struct profile_extent *a = left, *b = right;

	return compare_numbers(a->process, b->process) ?: compare_numbers(a->start, b->start);
}

static int compare_processes(const void *left, const void *right)
{
	const struct process_heat *a = left, *b = right;

	return compare_numbers(b->weight, a->weight)
		       ?: compare_numbers(a->process->pid, b->process->pid);
}

static bool is_user_mapping(const struct profile_mapping *mapping)
{
	return mapping && mapping->process && mapping->start && mapping->start < mapping->end &&
	       mapping->end <= LAST_USER_ADDRESS;
}

static void add_rows(struct joining *joinings, const struct heat *heat)
{
	const struct profile *profile = heat->profile;
	const struct service_member *members = heat->services.members;
	struct mapping_heat *mappings = mem_alloc(profile->mappings.count + 1, sizeof(*mappings));

	table_each(const struct profile_row, row, &profile->rows) {
		bool own = is_user_mapping(table_at(&profile->mappings, row->mapping));
		uint32_t id = members[row->process].stand_in;

		if (id && row->run)
			heat_add_row(&joinings[id].heat, own ? &mappings[row->mapping] : NULL,
				     profile, row);
	}
	table_each(const struct profile_mapping, mapping, &profile->mappings) {
		struct mapping_heat *one = &mappings[table_id(&profile->mappings, mapping)];
		uint32_t id = members[mapping->process].stand_in;

		one->mapping = *mapping;
		if (id && is_user_mapping(mapping))
			vec_push(&joinings[id].heat.mappings, *one);
	}
	free(mappings);
}

static void add_regions(struct heat *heat, struct joining *joinings)
{
	table_each(const struct profile_region, stored, &heat->profile->regions) {
		struct profile_region region = *stored;

		region.process = heat->services.members[region.process].stand_in;
		if (region.process && region.kind < REGION_KINDS)
			vec_push(&heat->regions, region);
	}
	heat->regions.count = regions_pool(heat->regions.items, heat->regions.count);
	vec_each(region, &heat->regions) {
		struct region_span *span = &joinings[region->process].regions[region->kind];

		if (!span->count++)
			span->items = region;
	}
}

/* Merged snapshots hold extents of several moments, which overlap: only the last is kept. */
static void add_extents(struct heat *heat, struct joining *joinings)
{
	table_each(const struct profile_extent, extent, &heat->profile->extents) {
		uint64_t *latest = &joinings[extent->process].measured_unix_ns;

		*latest = MAX(*latest, extent->measured_unix_ns);
	}
	table_each(const struct profile_extent, extent, &heat->profile->extents)
		if (extent->measured_unix_ns == joinings[extent->process].measured_unix_ns &&
		    extent->start < extent->end)
			vec_push(&heat->extents, *extent);
	vec_sort(&heat->extents, compare_extents);
	vec_each(extent, &heat->extents) {
		struct extent_span *span = &joinings[extent->process].extents;

		if (!span->count++)
			span->items = extent;
	}
}

static void absorb(struct mapping_heat *into, const struct mapping_heat *from)
{
	uint64_t start = into->mapping.start, end = MAX(into->mapping.end, from->mapping.end);

	if (from->mapping.flags & MAPPING_MEASURED &&
	    from->mapping.resident_bytes >= into->mapping.resident_bytes)
		into->mapping = from->mapping;
	into->mapping.start = start;
	into->mapping.end = end;
	mapping_heat_add(into, from);
	access_costs_add(&into->unsized, &from->unsized, 1);
}

/* A mapping that grows downwards is announced anew each time, at another start. */
static void unite_overlapping(struct process_heat *process)
{
	struct mapping_heat *kept = process->mappings.items;

	vec_sort(&process->mappings, compare_mappings);
	for (size_t i = 1; i < process->mappings.count; i++) {
		const struct mapping_heat *next = &process->mappings.items[i];

		/* A runtime's area may be a part of an anonymous mapping. */
		if (next->mapping.start < kept->mapping.end &&
		    (next->mapping.name == kept->mapping.name ||
		     !((next->mapping.flags | kept->mapping.flags) &
		       (MAPPING_FILE | MAPPING_SHARED))))
			absorb(kept, next);
		else
			*++kept = *next;
	}
	process->mappings.count = kept - process->mappings.items + 1;
}

static void join_mapping(const struct joining *joining, struct mapping_heat *heat)
{
	uint64_t region_bytes = joining->heat.run->pmd_page_bytes;
	uint64_t start = heat->mapping.start, end = heat->mapping.end;
	uint64_t outer_start = align_down(start, region_bytes);

	/* A region that it shares with a neighbour may be hot for the neighbour alone. */
	for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
		heat->regions[kind] = regions_within(joining->regions[kind], start,
						     align_down(end, region_bytes));
	if (heat->samples)
		heat->data = regions_within(joining->regions[REGION_DATA], outer_start, end);
	heat->code = heat->mapping.flags & MAPPING_EXEC
			     ? regions_within(joining->regions[REGION_CODE], outer_start, end)
			     : (struct region_span){ 0 };
	heat->region_bytes = region_bytes;
	heat->region_parts = run_region_parts(joining->heat.run);
	heat->extents = extents_within(joining->extents, start, end);
}

static void settle_unsized(struct process_heat *process, struct mapping_heat *heat)
{
	bool is_base = (heat->mapping.flags & MAPPING_MEASURED) || heat->samples;

	if (is_base && !heat->mapping.huge_bytes && heat->costs.huge <= 0 &&
	    !(heat->mapping.flags & MAPPING_HUGETLB))
		mapping_heat_add(heat, &(struct mapping_heat){ .costs = heat->unsized });
	else
		process->other.unsized +=
			heat->unsized.sequential + heat->unsized.tlb_hit + heat->unsized.scattered;
}

static void join_process(const struct profile *profile, struct joining *joining)
{
	struct process_heat *process = &joining->heat;

	if (process->mappings.count)
		unite_overlapping(process);
	vec_each(mapping, &process->mappings) {
		settle_unsized(process, mapping);
		join_mapping(joining, mapping);
	}
	if (process->mappings.count)
		heat_pool_pieces(profile, process);
	vec_each(mapping, &process->mappings)
		if (process->run->unit == UNIT_CPU_TIME)
			measured_tlb_settle_hits(mapping);
	heat_share_out_kernel_work(process, joining->regions);
	process->regionless_samples = process->sized_samples;
	vec_each(region, &joining->regions[REGION_DATA])
		process->regionless_samples -= MIN(region->samples, process->regionless_samples);
}

static void add_members(const struct heat *heat, struct joining *joinings)
{
	table_each(const struct profile_process, process, &heat->profile->processes) {
		uint32_t id = table_id(&heat->profile->processes, process);
		const struct service_member *member = &heat->services.members[id];
		struct process_heat *pool = &joinings[member->stand_in].heat;

		if (!member->stand_in)
			continue;
		pool->process = table_at(&heat->profile->processes, member->stand_in);
		pool->service = member->service;
		pool->is_pooled |= member->stand_in != id || process->is_pooled;
		pool->is_current |= member->is_current;
		if (member->is_current)
			vec_push(&pool->pids, process->pid);
	}
}

static bool is_kernel_thread(const struct process_heat *process)
{
	double cost = 0;

	for (enum kernel_work work = 0; work < KERNEL_WORK_COUNT; work++)
		cost += process->other.kernel[work];
	return !process->mappings.count && !process->process->heap_start && cost >= process->cost;
}

/* A merge gives each row the first of like runs, and settings such as the hugetlb pool change. */
static void take_latest_run(const struct profile *profile, struct process_heat *process)
{
	vec_each(run, &profile->runs)
		if (run->host == process->run->host && run->boot_id == process->run->boot_id &&
		    run->source == process->run->source &&
		    run->pmd_page_bytes == process->run->pmd_page_bytes &&
		    run->start_unix_ns > process->run->start_unix_ns &&
		    run->start_unix_ns < process->process->last_unix_ns)
			process->run = run;
}

static void process_heat_deinit(struct process_heat *process)
{
	vec_free(&process->mappings);
	vec_free(&process->pids);
}

/* profile_choose_samples() drops those of other samples. */
static bool has_lost_its_regions(const struct profile *profile, const struct profile_run *run)
{
	return run->is_from_beside || (run->is_of_stores && !profile->regions.count);
}

void heat_init(struct heat *heat, const struct profile *profile)
{
	struct joining *joinings = mem_alloc(profile->processes.count + 1, sizeof(*joinings));

	*heat = (struct heat){ .profile = profile, .objects = TABLE(struct memory_object, users) };
	services_init(&heat->services, profile);
	add_members(heat, joinings);
	add_rows(joinings, heat);
	add_regions(heat, joinings);
	add_extents(heat, joinings);
	for (uint32_t id = 1; id <= profile->processes.count; id++) {
		struct process_heat *process = &joinings[id].heat;

		if (!process->samples || is_kernel_thread(process) ||
		    has_lost_its_regions(profile, process->run) ||
		    !is_region_size(process->run->pmd_page_bytes)) {
			process_heat_deinit(process);
			continue;
		}
		if (!process->pids.count)
			vec_push(&process->pids, process->process->pid);
		take_latest_run(profile, process);
		join_process(profile, &joinings[id]);
		vec_push(&heat->processes, *process);
	}
	vec_sort(&heat->processes, compare_processes);
	heat_pool_objects(heat);
	free(joinings);
}

void heat_deinit(struct heat *heat)
{
	vec_each(process, &heat->processes)
		process_heat_deinit(process);
	table_each(struct memory_object, object, &heat->objects)
		vec_free(&object->users);
	table_clear(&heat->objects);
	services_deinit(&heat->services);
	vec_free(&heat->processes);
	vec_free(&heat->regions);
	vec_free(&heat->extents);
	vec_free_all(&heat->copies);
}
