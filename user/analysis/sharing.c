#include "analysis/sharing_line.h"

const char *sharing_evidence_name(enum sharing_evidence evidence)
{
	static const char *const names[] = {
		[EVIDENCE_HITM] = "hitm",
		[EVIDENCE_PEER] = "peer",
		[EVIDENCE_TIMER] = "timer",
	};

	return names[evidence];
}

const char *sharing_kind_name(enum sharing_kind kind)
{
	if (kind == SHARING_UNKNOWN)
		return NULL;
	return kind == SHARING_TRUE ? "true-sharing" : "false-sharing";
}

void sharing_free(struct sharing *sharing)
{
	vec_each(line, &sharing->lines)
		sharing_line_free(line);
	vec_free(&sharing->lines);
}

static int compare_lines(const void *left, const void *right)
{
	const struct sharing_line *a = left, *b = right;

	return sharing_compare_counts(&a->counts, &b->counts)
		       ?: compare_numbers(a->address, b->address);
}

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

/* What tells one address space, or one piece of memory that processes share, from another. */
struct space {
	uint64_t mapping_bytes;
	name_id host, boot_id, mapping_name;
	uint32_t process;
};

static struct placed_access place(const struct line_finder *finder, struct table *spaces,
				  const struct profile_line_access *access)
{
	const struct profile_process *process =
		table_at(&finder->profile->processes, access->process);
	const struct profile_mapping **shared =
		finder->shared_mappings.count ? bsearch(access, finder->shared_mappings.items,
							finder->shared_mappings.count,
							sizeof(void *), compare_access_to_mapping)
					      : NULL;
	struct placed_access placed = { .place = access->address, .access = access };
	struct space space = { 0 };

	if (process && (shared || access->address >> 63))
		space = (struct space){ .host = process->host, .boot_id = process->boot_id };
	else
		space.process = access->process;
	if (shared) {
		space.mapping_name = (*shared)->name;
		space.mapping_bytes = (*shared)->end - (*shared)->start;
		placed.place -= (*shared)->start;
	}
	placed.space = table_intern(spaces, &space);
	return placed;
}

static int compare_places(const void *left, const void *right)
{
	const struct placed_access *a = left, *b = right;

	return compare_numbers(a->space, b->space) ?: compare_numbers(a->place, b->place);
}

static void find_lines(struct line_finder *finder)
{
	struct table spaces = TABLE_SET(struct space);
	uint32_t line_bytes = finder->sharing->line_bytes;
	VEC(struct placed_access) all = { 0 };

	table_each(struct profile_mapping, mapping, &finder->profile->mappings)
		if (mapping->flags & MAPPING_SHARED)
			vec_push(&finder->shared_mappings, mapping);
	vec_sort(&finder->shared_mappings, compare_mappings);
	table_each(struct profile_line_access, access, &finder->profile->line_accesses)

		vec_push(&all, place(finder, &spaces, access));
	vec_sort(&all, compare_places);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && all.items[end].space == all.items[first].space &&
		       all.items[end].place / line_bytes == all.items[first].place / line_bytes)
			end++;
		sharing_consider_line(
			finder, (struct run_of_accesses){ all.items + first, all.items + end });
	}
	vec_sort(&finder->sharing->lines, compare_lines);
	vec_free(&finder->shared_mappings);
	vec_free(&all);
	table_clear(&spaces);
}

static enum sharing_evidence best_evidence(const struct profile *profile,
					   enum sharing_evidence wanted)
{
	const struct profile_run *run = profile->runs.items;
	uint64_t hitm = 0, peer = 0;

	if (!profile->runs.count || run->unit != UNIT_ACCESSES)
		return EVIDENCE_TIMER;
	if (wanted != EVIDENCE_AUTO)
		return wanted;
	table_each(struct profile_row, row, &profile->rows) {
		hitm += row->facts.memory.snoop == SNOOP_HITM ? row->totals.samples : 0;
		peer += row->facts.memory.snoop == SNOOP_PEER ? row->totals.samples : 0;
	}
	/* Few Arm cores report HITM at all. */
	return run->source == SOURCE_SPE && peer >= hitm ? EVIDENCE_PEER : EVIDENCE_HITM;
}

static void survey_rows(struct line_finder *finder)
{
	struct sharing *sharing = finder->sharing;
	bool timer = sharing->evidence == EVIDENCE_TIMER;

	sharing->stores_measured = timer;
	table_each(struct profile_row, row, &finder->profile->rows) {
		const struct access_facts *facts = &row->facts;

		finder->total_weight += row->totals.weight;
		sharing->samples += row->totals.samples;
		sharing->stores_measured |= facts->op == OP_STORE;
		sharing->measured |= timer ? facts->address_quality == ADDRESS_EXACT
					   : facts->memory.snoop != SNOOP_UNKNOWN;
		if (facts->memory.snoop == snoop_of_evidence(sharing->evidence))
			*(facts->memory.remote == ANSWER_YES ? &sharing->remote
							     : &sharing->local) +=
				row->totals.samples;
	}
}

static void survey_runs(const struct profile *profile, struct sharing *sharing)
{
	vec_each(run, &profile->runs) {
		sharing->lost_samples += run->lost_line_samples;
		sharing->measured &= run->unit != UNIT_FAULTS;
		if (!sharing->line_bytes && run->cache_line_bytes == 128)
			sharing->line_bytes = 128;
	}
	if (!sharing->line_bytes)
		sharing->line_bytes = 64;
}

void sharing_find(const struct profile *profile, const struct sharing_options *options,
		  struct sharing *sharing)
{
	struct line_finder finder = { .profile = profile, .sharing = sharing };

	*sharing = (struct sharing){
		.evidence = best_evidence(profile, options->evidence),
		.line_bytes = options->line_bytes,
	};
	survey_rows(&finder);
	survey_runs(profile, sharing);
	find_lines(&finder);
}
