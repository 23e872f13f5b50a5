/* Pools the heat of each file and segment over all the processes that map it. */
#include <math.h>
#include <sys/param.h>

#include "analysis/heat_pool.h"
#include "util/scope.h"

/* A process that runs this long at a time refills the TLB in a small part of its turn. */
#define LONG_TURN_NS 500000.0

/* Beyond these, a user at other addresses keeps its own heat alone. */
#define MOST_COPIED_RECORDS 250000

struct use {
	uint32_t object;
	struct process_heat *process;
	struct mapping_heat *mapping;
};

typedef VEC(struct use) use_list;

/* Where the file's start lies, or would. */
static uint64_t origin_of(const struct mapping_heat *heat)
{
	return heat->mapping.start - heat->mapping.file_offset;
}

/* Every program maps libc, and one piece of advice for them all would help nobody. */
static uint32_t intern_object(struct heat *heat, const struct process_heat *process,
			      const struct profile_mapping *mapping)
{
	struct memory_object key = { mapping->device, mapping->inode, .name = mapping->name,
				     process->process->boot_id, process->process->host };
	bool is_shared = mapping->flags & MAPPING_SHARED;

	if (!is_shared && (!(mapping->flags & MAPPING_FILE) || (mapping->flags & MAPPING_WRITE)))
		return 0;
	/* System V's numbers start anew in each container. */
	if (!is_shared || !mapping->device ||
	    (process->process->container &&
	     same_text(profile_text(heat->profile, mapping->name), "[sysv]")))
		key.scope = table_id(&heat->services.all, process->service);
	/* With no inode, only the place tells that children have inherited one mapping. */
	if (!mapping->device)
		key.inode = mapping->start;
	return table_intern(&heat->objects, &key);
}

static int compare_users(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	return compare_numbers(a->object, b->object) ?: compare_numbers(b->process->is_current, a->process->is_current) ?: compare_numbers(a->process, b->process);
}

static int compare_stretches(const void *left, const void *right)
{
	const struct use *one = left, *other = right;
	const struct profile_mapping *a = &one->mapping->mapping, *b = &other->mapping->mapping;

	return compare_numbers(one->object, other->object) ?: compare_numbers(a->file_offset, b->file_offset) ?: compare_numbers(a->end - a->start, b->end - b->start);
}

static int compare_uses(const void *left, const void *right)
{
	return compare_stretches(left, right) ?: compare_users(left, right);
}

static void add_users(struct memory_object *object, const struct use *first, const struct use *end)
{
	double squares = 0, weight = 0, cores = 0, timed_weight = 0, brief_weight = 0;

	for (const struct use *use = first; use < end; use++) {
		const struct process_heat *user = use->process;

		use->mapping->object = object;
		if (use > first && user == use[-1].process)
			continue;
		vec_push(&object->users, user);
		object->samples += user->samples;
		object->weight += user->weight;
		weight += (double)user->weight;
		squares += pow((double)user->weight, 2) / (double)user->pids.count;
		cores += (double)user->weight / fmax((double)user->service->duration_ns, 1);
		if (user->process->turn_ns && user->run->unit == UNIT_CPU_TIME) {
			timed_weight += (double)user->weight;
			brief_weight += (double)user->weight *
					fdim(1, (double)user->process->turn_ns / LONG_TURN_NS);
		}
	}
	/* As many as if all were equally busy. */
	object->page_tables = squares > 0 ? weight * weight / squares : 1;
	object->tlb_sharers = 1 + fdim(object->page_tables / fmax(cores, 1), 1) * brief_weight /
					  fmax(timed_weight, 1);
}

static void *keep(struct heat *heat, void *copy)
{
	vec_push(&heat->copies, copy);
	return copy;
}

/* To the nearest region, where two processes align an object differently. */
static uint64_t moved(uint64_t start, uint64_t distance, uint64_t region_bytes)
{
	return align_down(start + distance + region_bytes / 2, region_bytes);
}

static struct region_span pool_regions(struct heat *heat, const use_list *uses,
				       enum region_kind kind)
{
	uint64_t region_bytes = uses->items[0].process->run->pmd_page_bytes;
	VEC(struct profile_region) all = { 0 };

	vec_each(use, uses) {
		uint64_t distance = origin_of(uses->items[0].mapping) - origin_of(use->mapping);

		vec_each(region, &use->mapping->regions[kind]) {
			struct profile_region *copy = vec_extend(&all);

			*copy = *region;
			copy->process = 0;
			copy->start = moved(region->start, distance, region_bytes);
		}
	}
	return (struct region_span){ keep(heat, all.items), regions_pool(all.items, all.count) };
}

static uint64_t resident_bytes_of(struct extent_span extents)
{
	uint64_t bytes = 0;

	vec_each(extent, &extents)
		bytes += extent->resident_bytes;
	return bytes;
}

/* A process maps only what it has touched, and at most one has the figures of the object itself. */
static struct mapping_heat best_measured(const use_list *uses)
{
	const struct use *best = uses->items;
	bool has_current = best->process->is_current;

	vec_each(use, uses)
		if ((use->process->is_current || !has_current || !best->mapping->extents.count) &&
		    resident_bytes_of(use->mapping->extents) >
			    resident_bytes_of(best->mapping->extents))
			best = use;
	return *best->mapping;
}

static struct region_span regions_moved(struct heat *heat, struct region_span regions,
					uint64_t distance, uint64_t region_bytes)
{
	if (!distance || !regions.count)
		return regions;
	struct profile_region *copies = mem_copy(regions.items, regions.count * sizeof(*copies));

	for (size_t i = 0; i < regions.count; i++)
		copies[i].start = moved(copies[i].start, distance, region_bytes);
	return (struct region_span){ keep(heat, copies), regions.count };
}

static struct extent_span extents_moved(struct heat *heat, struct extent_span extents,
					uint64_t distance)
{
	if (!distance || !extents.count)
		return extents;
	struct profile_extent *copies = mem_copy(extents.items, extents.count * sizeof(*copies));

	for (size_t i = 0; i < extents.count; i++) {
		copies[i].start += distance;
		copies[i].end += distance;
	}
	return (struct extent_span){ keep(heat, copies), extents.count };
}

static void take_figures(struct heat *heat, struct mapping_heat *own,
			 const struct mapping_heat *measured)
{
	if (!(measured->mapping.flags & MAPPING_MEASURED))
		return;
	own->extents = extents_moved(heat, measured->extents, origin_of(own) - origin_of(measured));
	if (!(own->mapping.flags & MAPPING_MEASURED)) {
		own->mapping.flags |= measured->mapping.flags & ~MAPPING_MISALIGNED;
		own->mapping.cow_bytes = measured->mapping.cow_bytes;
	}
	own->mapping.resident_bytes =
		MAX(measured->mapping.resident_bytes, resident_bytes_of(measured->extents));
	own->mapping.huge_bytes = MAX(own->mapping.huge_bytes, measured->mapping.huge_bytes);
}

/* The users of a stretch that are of one service. */
struct party {
	const struct service *service;

	struct access_costs costs;
	double all_cost; /* anywhere */
};

static double time_on(const struct access_costs *costs)
{
	return costs->scattered + costs->kernel;
}

static size_t count_records(const struct mapping_heat *pool, const struct mapping_heat *measured)
{
	size_t count = measured->extents.count;

	for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
		count += pool->regions[kind].count;
	return count;
}

/* Each user's costs become such that it spends as much of its time there as its whole party. */
static void pool_stretch(struct heat *heat, const use_list *uses, size_t *copied)
{
	uint64_t region_bytes = uses->items[0].process->run->pmd_page_bytes;
	struct mapping_heat pool = { .mapping = uses->items[0].mapping->mapping };
	struct mapping_heat measured = best_measured(uses);
	scoped(table_clear) struct table parties = TABLE(struct party, costs);
	double all_cost = 0;

	for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
		pool.regions[kind] = pool_regions(heat, uses, kind);
	vec_each(use, uses) {
		struct party *party = table_put(&parties, &use->process->service, NULL);

		mapping_heat_add(&pool, use->mapping);
		access_costs_add(&party->costs, &use->mapping->costs, 1);
		party->all_cost += use->process->cost;
		all_cost += use->process->cost;
	}
	vec_each(use, uses) {
		const struct party *party = table_find(&parties, &use->process->service);
		struct mapping_heat *own = use->mapping;
		uint64_t distance = origin_of(own) - origin_of(&pool);

		own->of_all_users = time_on(&party->costs) > 0
					    ? time_on(&pool.costs) / all_cost * party->all_cost /
						      time_on(&party->costs)
					    : 1;
		*copied += distance ? count_records(&pool, &measured) : 0;
		if (distance && *copied > MOST_COPIED_RECORDS)
			continue;
		own->samples = pool.samples;
		own->costs = (struct access_costs){ 0 };
		access_costs_add(&own->costs, &party->costs,
				 use->process->cost / fmax(party->all_cost, 1));
		for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
			own->regions[kind] =
				regions_moved(heat, pool.regions[kind], distance, region_bytes);
		take_figures(heat, own, &measured);
		if (origin_of(own) % region_bytes && own->mapping.device)
			own->mapping.flags |= MAPPING_MISALIGNED;
	}
}

void heat_pool_objects(struct heat *heat)
{
	use_list uses = { 0 };
	size_t copied = 0;

	vec_each(process, &heat->processes) {
		vec_each(mapping, &process->mappings) {
			uint32_t object = intern_object(heat, process, &mapping->mapping);

			if (object)
				vec_push(&uses, { object, process, mapping });
		}
	}
	vec_sort(&uses, compare_users);
	for (size_t first = 0, end = 0; first < uses.count; first = end) {
		while (end < uses.count && uses.items[end].object == uses.items[first].object)
			end++;
		add_users(table_at(&heat->objects, uses.items[first].object), uses.items + first,
			  uses.items + end);
	}
	vec_sort(&uses, compare_uses);
	for (size_t first = 0, end = 0; first < uses.count; first = end) {
		while (end < uses.count && !compare_stretches(&uses.items[first], &uses.items[end]))
			end++;
		pool_stretch(heat, &(use_list){ uses.items + first, end - first, 0 }, &copied);
	}
	vec_free(&uses);
}
