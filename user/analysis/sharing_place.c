#include "analysis/sharing_place.h"

#include "profile/census.h"

typedef VEC(const struct profile_mapping *) mapping_list;

static int compare_mappings(const void *left, const void *right)
{
	const struct profile_mapping *a = *(const struct profile_mapping *const *)left;
	const struct profile_mapping *b = *(const struct profile_mapping *const *)right;

	return compare_numbers(a->process, b->process) ?: compare_numbers(a->start, b->start);
}

static int compare_access_to_mapping(const void *left, const void *right)
{
	const struct profile_line_access *access = left;
	const struct profile_mapping *mapping = *(const struct profile_mapping *const *)right;

	if (access->process != mapping->process)
		return compare_numbers(access->process, mapping->process);
	return access->address < mapping->start ? -1 : access->address >= mapping->end;
}

/* Adds a shared mapping's memory to the key of its machine. */
static uint64_t key_of_memory(const struct profile *profile, const struct profile_mapping *mapping,
			      uint64_t key)
{
	const struct profile_process *process = table_at(&profile->processes, mapping->process);
	const char *name = profile_text(profile, mapping->name);

	/* Older snapshots and some perf.data files lack the inode. */
	if (!mapping->device)
		return census_key_add(key, name, mapping->end - mapping->start);
	/* System V's ids stand in for inodes, and start anew in each IPC namespace. */
	if (process && same_text(name, "[sysv]"))
		key = census_key_add(census_key_add(key, name, 0),
				     profile_text(profile, process->pod ?: process->container), 0);
	return census_key_add(census_key_add(key, NULL, mapping->device), NULL, mapping->inode);
}

static struct placed_access place(const struct profile *profile, const mapping_list *mappings,
				  const struct profile_line_access *access)
{
	const struct profile_process *process = table_at(&profile->processes, access->process);
	const struct profile_mapping **shared =
		mappings->count ? bsearch(access, mappings->items, mappings->count, sizeof(void *),
					  compare_access_to_mapping)
				: NULL;
	struct placed_access placed = { .place = access->address, .access = access };

	if (process && (shared || access->address >> 63))
		placed.space =
			census_key_add(census_key_add(0, profile_text(profile, process->host), 0),
				       profile_text(profile, process->boot_id), 0);
	else
		placed.space = census_key_of_process(profile, access->process);
	if (shared) {
		placed.space = key_of_memory(profile, *shared, placed.space);
		placed.place += (*shared)->file_offset - (*shared)->start;
	}
	return placed;
}

static int compare_places(const void *left, const void *right)
{
	const struct placed_access *a = left, *b = right;

	return compare_numbers(a->space, b->space) ?: compare_numbers(a->place, b->place);
}

struct placed_lines sharing_place(const struct profile *profile, uint32_t line_bytes)
{
	size_t count = profile->line_accesses.count;
	struct placed_access *all = mem_alloc(count + 1, sizeof(*all));
	struct placed_lines placed = { .accesses = all };
	mapping_list shared = { 0 };

	table_each(const struct profile_mapping, mapping, &profile->mappings)
		if (mapping->flags & MAPPING_SHARED)
			vec_push(&shared, mapping);
	vec_sort(&shared, compare_mappings);
	for (size_t i = 0; i < count; i++)
		all[i] = place(profile, &shared, table_at(&profile->line_accesses, i + 1));
	qsort(all, count, sizeof(*all), compare_places);
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint64_t space = all[first].space, line = all[first].place / line_bytes;

		while (end < count && all[end].space == space &&
		       all[end].place / line_bytes == line)
			end++;
		vec_push(&placed.lines, (struct placed_line){ census_key_add(space, NULL, line),
							      { all + first, all + end } });
	}
	vec_free(&shared);
	return placed;
}

void placed_lines_free(struct placed_lines *placed)
{
	free(placed->accesses);
	vec_free(&placed->lines);
}
