#include "profile/busiest.h"

#include <sys/param.h>

#include "profile/merge.h"
#include "util/scope.h"

enum {
	MOST_RECORDS = 100000,
	KEPT_RECORDS = MOST_RECORDS / 2
};

struct process_size {
	uint32_t id;
	uint64_t weight, records;
};

void busiest_init(struct busiest *busiest, unsigned int parts, const struct filter *filter)
{
	*busiest = (struct busiest){ profile_create(), parts, filter, MOST_RECORDS };
}

void busiest_clear(struct busiest *busiest)
{
	profile_destroy(busiest->profile);
}

static size_t count_records(const struct profile *profile)
{
	return (size_t)profile->rows.count + profile->regions.count + profile->mappings.count +
	       profile->extents.count + profile->line_accesses.count;
}

static int compare_sizes(const void *left, const void *right)
{
	const struct process_size *a = left, *b = right;

	return compare_numbers(b->weight, a->weight) ?: compare_numbers(b->id, a->id);
}

/* One for each process id and for 0, heaviest first. */
static struct process_size *rank_processes(const struct profile *profile)
{
	struct process_size *sizes = mem_alloc(profile->processes.count + 1, sizeof(*sizes));

	for (uint32_t id = 0; id <= profile->processes.count; id++)
		sizes[id].id = id;
	table_each(const struct profile_row, row, &profile->rows) {
		sizes[row->process].weight += row->totals.weight;
		sizes[row->process].records++;
	}
	table_each(const struct profile_region, region, &profile->regions)
		sizes[region->process].records++;
	table_each(const struct profile_mapping, mapping, &profile->mappings)
		sizes[mapping->process].records++;
	table_each(const struct profile_extent, extent, &profile->extents)
		sizes[extent->process].records++;
	table_each(const struct profile_line_access, access, &profile->line_accesses)
		sizes[access->process].records++;
	qsort(sizes, profile->processes.count + 1, sizeof(*sizes), compare_sizes);
	return sizes;
}

static void drop_lightest(struct busiest *busiest)
{
	scoped_profile *large = busiest->profile;
	scoped_free struct process_size *sizes = rank_processes(large);
	scoped_free bool *kept = mem_alloc(large->processes.count + 1, sizeof(*kept));

	for (size_t i = 0, records = 0; i <= large->processes.count && records < KEPT_RECORDS;
	     i++) {
		kept[sizes[i].id] = true;
		records += sizes[i].records;
	}
	busiest->profile = profile_create();
	profile_merge_processes(busiest->profile, large, busiest->parts, kept);
	/* One process alone may be over the limit. */
	busiest->record_limit = MAX(MOST_RECORDS, count_records(busiest->profile) * 3 / 2);
}

void busiest_add(struct busiest *busiest, const struct profile *profile)
{
	scoped_free bool *kept = mem_alloc(profile->processes.count + 1, sizeof(*kept));

	if (count_records(busiest->profile) > busiest->record_limit)
		drop_lightest(busiest);
	for (uint32_t id = 0; id <= profile->processes.count; id++)
		kept[id] = filter_matches_owner(busiest->filter, profile, id, 0);
	profile_merge_processes(busiest->profile, profile, busiest->parts, kept);
}
