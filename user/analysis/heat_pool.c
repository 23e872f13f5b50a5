/*
 * madvise() splits a mapping without a word to us, so a row may name the wrong piece. Regions know
 * their address: among pieces that touch, they decide where the rows' totals go.
 */
#include "analysis/heat_pool.h"

#include <math.h>

#include "profile/schema.h"

struct claim {
	double huge, scanned, scattered;
};

static void add_claim(struct claim *claim, const struct profile *profile,
		      const struct process_heat *process, const struct mapping_heat *mapping)
{
	vec_each(region, &mapping->data) {
		bool scanned =
			site_is_sequential(profile, region->site, process->run->base_page_bytes);

		claim->huge += (double)region->huge_samples;
		*(scanned ? &claim->scanned : &claim->scattered) +=
			(double)region_base_samples(region);
	}
}

void access_costs_add(struct access_costs *sum, const struct access_costs *more, double factor)
{
	sum->huge += factor * more->huge;
	sum->sequential += factor * more->sequential;
	sum->tlb_hit += factor * more->tlb_hit;
	sum->scattered += factor * more->scattered;
	sum->chased += factor * more->chased;
	sum->cached += factor * more->cached;
	sum->tlb_missed += factor * more->tlb_missed;
	sum->kernel += factor * more->kernel;
}

void mapping_heat_add(struct mapping_heat *sum, const struct mapping_heat *more)
{
	sum->samples += more->samples;
	access_costs_add(&sum->costs, &more->costs, 1);
}

static int compare_regions(const void *left, const void *right)
{
	const struct profile_region *a = left, *b = right;

	return compare_numbers(a->process, b->process) ?: compare_numbers(a->kind, b->kind) ?: compare_numbers(a->start, b->start);
}

size_t regions_pool(struct profile_region *regions, size_t count)
{
	size_t last = 0;

	if (!count)
		return 0;
	qsort(regions, count, sizeof(*regions), compare_regions);
	for (size_t i = 1; i < count; i++)
		if (compare_regions(&regions[last], &regions[i]))
			regions[++last] = regions[i];
		else
			profile_region_add(&regions[last], &regions[i]);
	return last + 1;
}

static double part_of(double own, double all, double otherwise)
{
	return all > 0 ? own / all : otherwise;
}

static void take_part(struct mapping_heat *piece, const struct mapping_heat *pool,
		      const struct claim *own, const struct claim *all)
{
	double any = (own->huge + own->scanned + own->scattered) /
		     (all->huge + all->scanned + all->scattered);
	double base = part_of(own->scanned + own->scattered, all->scanned + all->scattered, any);
	double scattered = part_of(own->scattered, all->scattered, base);

	piece->samples = (uint64_t)round(any * (double)pool->samples);
	piece->costs = (struct access_costs){
		.huge = pool->costs.huge * part_of(own->huge, all->huge, any),
		.sequential = pool->costs.sequential * part_of(own->scanned, all->scanned, base),
		.tlb_hit = pool->costs.tlb_hit * base,
		.scattered = pool->costs.scattered * scattered,
		.chased = pool->costs.chased * scattered,
		.cached = pool->costs.cached * scattered,
		.tlb_missed = pool->costs.tlb_missed * scattered,
	};
}

static void share_out(const struct profile *profile, const struct process_heat *process,
		      struct mapping_heat *first, const struct mapping_heat *end)
{
	struct mapping_heat pool = { 0 };
	struct claim all = { 0 };

	for (const struct mapping_heat *piece = first; piece < end; piece++) {
		mapping_heat_add(&pool, piece);
		add_claim(&all, profile, process, piece);
	}
	if (all.huge + all.scanned + all.scattered <= 0)
		return;
	for (struct mapping_heat *piece = first; piece < end; piece++) {
		struct claim own = { 0 };

		add_claim(&own, profile, process, piece);
		take_part(piece, &pool, &own, &all);
	}
}

static bool are_pieces(const struct profile_mapping *a, const struct profile_mapping *b)
{
	const uint32_t announced = MAPPING_WRITE | MAPPING_EXEC | MAPPING_SHARED | MAPPING_HUGETLB;

	return a->end == b->start && a->name == b->name && !((a->flags ^ b->flags) & announced);
}

void heat_pool_pieces(const struct profile *profile, struct process_heat *process)
{
	struct mapping_heat *first = process->mappings.items,
			    *end = first + process->mappings.count;

	for (struct mapping_heat *next = first + 1; next <= end; next++) {
		if (next < end && are_pieces(&next[-1].mapping, &next->mapping))
			continue;
		if (next - first > 1)
			share_out(profile, process, first, next);
		first = next;
	}
}
