#include "analysis/heat.h"

#include <sys/param.h>

#include "analysis/heat_pool.h"
#include "util/bisect.h"

enum {
	CACHE_HIT_CYCLES = 4,	/* stands in where a PMU gives latencies only for misses */
	ACCESSES_TO_A_PAGE = 8, /* with fewer, a stride meets the TLB as often as a random walk */
};

#define LAST_USER_ADDRESS (UINT64_MAX >> 1)

static bool is_region_size(uint64_t bytes)
{
	return bytes >= 1U << 16 && bytes <= 1ULL << 32;
}

bool site_is_sequential(const struct profile *profile, uint32_t id, uint64_t page_bytes)
{
	const struct profile_site *site = table_at(&profile->sites, id);

	return site && site->pattern == PATTERN_STRIDE &&
	       (uint64_t)llabs(site->stride_bytes) * ACCESSES_TO_A_PAGE <= page_bytes;
}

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

/* Each process's place in the arrays that are sorted by process. */
struct joining {
	struct process_heat heat;
	struct region_span data, code;
	struct extent_span extents;
	uint64_t measured_unix_ns;
};

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping_heat *a = left, *b = right;

	return compare_numbers(a->mapping.start, b->mapping.start);
}

static int compare_regions(const void *left, const void *right)
{
	const struct profile_region *a = left, *b = right;

	return compare_numbers(a->process, b->process) ?: compare_numbers(!a->is_code, !b->is_code) ?: compare_numbers(a->start, b->start);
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
	return site && (site->pattern == PATTERN_INDEXED || site->pattern == PATTERN_STRIDE);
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
		costs->tlb_missed += missed ? cost : 0;
	}
}

/* `mapping` is NULL for an access that is not known to be in the process's own memory. */
static void add_row(struct process_heat *process, struct mapping_heat *mapping,
		    const struct profile *profile, const struct profile_row *row)
{
	const struct profile_run *run = &profile->runs.items[row->run - 1];
	uint64_t samples = row->totals.samples;
	uint8_t op = row->facts.op;

	if (!process->run || run->start_unix_ns > process->run->start_unix_ns)
		process->run = run;
	process->samples += samples;
	process->weight += row->totals.weight;
	process->cost += cost_of(run, &row->totals);
	if (!row->facts.page_shift && !row->mapping &&
	    (op == OP_LOAD || op == OP_STORE || op == OP_RMW)) {
		process->unplaced_samples += samples;
		process->unplaced_cost += cost_of(run, &row->totals);
	}
	if (!mapping || !row->facts.page_shift)
		return;
	process->sized_samples += samples;
	process->huge_samples += is_huge(run, row) ? samples : 0;
	mapping->samples += samples;
	add_cost(&mapping->costs, profile, run, row);
}

static bool is_user_mapping(const struct profile_mapping *mapping)
{
	return mapping && mapping->process && mapping->start && mapping->start < mapping->end &&
	       mapping->end <= LAST_USER_ADDRESS;
}

static void add_rows(struct joining *joinings, const struct profile *profile)
{
	struct mapping_heat *mappings = mem_alloc(profile->mappings.count + 1, sizeof(*mappings));

	table_each(const struct profile_row, row, &profile->rows) {
		bool own = is_user_mapping(table_at(&profile->mappings, row->mapping));

		if (row->process && row->run)
			add_row(&joinings[row->process].heat, own ? &mappings[row->mapping] : NULL,
				profile, row);
	}
	table_each(const struct profile_mapping, mapping, &profile->mappings) {
		struct mapping_heat *heat = &mappings[table_id(&profile->mappings, mapping)];

		heat->mapping = *mapping;
		if (is_user_mapping(mapping))
			vec_push(&joinings[mapping->process].heat.mappings, *heat);
	}
	free(mappings);
}

static void add_regions(struct heat *heat, struct joining *joinings)
{
	table_each(const struct profile_region, region, &heat->profile->regions)
		vec_push(&heat->regions, *region);
	vec_sort(&heat->regions, compare_regions);
	vec_each(region, &heat->regions) {
		struct joining *joining = &joinings[region->process];
		struct region_span *span = region->is_code ? &joining->code : &joining->data;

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
}

/* A mapping that grows downwards is announced anew each time, at another start. */
static void unite_overlapping(struct process_heat *process)
{
	struct mapping_heat *kept = process->mappings.items;

	vec_sort(&process->mappings, compare_mappings);
	for (size_t i = 1; i < process->mappings.count; i++) {
		const struct mapping_heat *next = &process->mappings.items[i];

		if (next->mapping.start < kept->mapping.end &&
		    next->mapping.name == kept->mapping.name)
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

	/* A region that it shares with a neighbour may be hot for the neighbour alone. */
	if (heat->samples)
		heat->data = regions_within(joining->data, align_down(start, region_bytes), end);
	else
		heat->data = regions_within(joining->data, start, align_down(end, region_bytes));
	if (heat->mapping.flags & MAPPING_EXEC)
		heat->code = regions_within(joining->code, align_down(start, region_bytes), end);
	heat->extents = extents_within(joining->extents, start, end);
}

static void join_process(const struct profile *profile, struct joining *joining)
{
	struct process_heat *process = &joining->heat;

	unite_overlapping(process);
	vec_each(mapping, &process->mappings)
		join_mapping(joining, mapping);
	heat_pool_pieces(profile, process);
	process->regionless_samples = process->sized_samples;
	vec_each(region, &joining->data)
		process->regionless_samples -= MIN(region->samples, process->regionless_samples);
}

void heat_init(struct heat *heat, const struct profile *profile)
{
	struct joining *joinings = mem_alloc(profile->processes.count + 1, sizeof(*joinings));

	*heat = (struct heat){ .profile = profile };
	add_rows(joinings, profile);
	add_regions(heat, joinings);
	add_extents(heat, joinings);
	for (uint32_t id = 1; id <= profile->processes.count; id++) {
		struct process_heat *process = &joinings[id].heat;

		process->process = table_at(&profile->processes, id);
		if (!process->samples || !process->mappings.count ||
		    !is_region_size(process->run->pmd_page_bytes)) {
			vec_free(&process->mappings);
			continue;
		}
		join_process(profile, &joinings[id]);
		vec_push(&heat->processes, *process);
	}
	vec_sort(&heat->processes, compare_processes);
	free(joinings);
}

void heat_deinit(struct heat *heat)
{
	vec_each(process, &heat->processes)
		vec_free(&process->mappings);
	vec_free(&heat->processes);
	vec_free(&heat->regions);
	vec_free(&heat->extents);
}
