#include "analysis/sharing_merge.h"

#include <sys/param.h>

#include "analysis/sharing_place.h"
#include "profile/merge.h"
#include "util/scope.h"

enum {
	KEPT_ACCESSES = 30000, /* each may bring a process and a mapping */
	/* The report of a line takes far more memory than its records. */
	FINAL_LINES = 1000,
	NAMED_THREADS = 32,
	/* Lines are kept or dropped in this size, so that each is whole in any size. */
	WIDEST_LINE_BYTES = 128,
};

struct thread_weight {
	uint32_t process, tid;

	uint64_t weight;
};

static size_t count_records(const struct profile *profile)
{
	return (size_t)profile->processes.count + profile->rows.count + profile->mappings.count +
	       profile->line_accesses.count;
}

static const struct placed_access *most_sampled(struct run_of_accesses run)
{
	const struct placed_access *most = run.first;

	accesses_each(placed, run)
		if (placed->access->totals.samples > most->access->totals.samples)
			most = placed;
	return most;
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread_weight *a = left, *b = right;

	return compare_numbers(b->weight, a->weight);
}

/* The heaviest threads of a line. */
static struct table threads_to_name(struct run_of_accesses run)
{
	scoped(table_clear) struct table all = TABLE(struct thread_weight, weight);
	struct table named = TABLE(struct thread_weight, weight);

	accesses_each(placed, run) {
		struct thread_weight key = { placed->access->process, placed->access->tid, 0 };

		if (key.tid != TID_OF_CROWD)
			((struct thread_weight *)table_put(&all, &key, NULL))->weight +=
				placed->access->totals.weight;
	}
	if (all.count)
		qsort(all.records, all.count, all.record_bytes, compare_threads);
	for (uint32_t id = 1; id <= MIN(all.count, NAMED_THREADS); id++)
		table_intern(&named, table_at(&all, id));
	return named;
}

/*
 * A line in the kernel or in shared memory outlives its users, and a week brings thousands. The
 * lighter ones become a crowd in the process of its heaviest access, and keep their CPUs and code.
 */
static void copy_line(struct table *accesses, struct run_of_accesses run, bool forms_crowds)
{
	scoped(table_clear) struct table named = threads_to_name(run);
	const struct placed_access *host = most_sampled(run);

	accesses_each(placed, run) {
		struct profile_line_access access = *placed->access;

		if (forms_crowds &&
		    !table_find(&named, &(struct thread_weight){ access.process, access.tid, 0 })) {
			access.address = host->access->address - host->place + placed->place;
			access.process = host->access->process;
			access.tid = TID_OF_CROWD;
		}
		line_access_add(table_put(accesses, &access, NULL), &access);
	}
}

/* Leaves the profile with only the accesses of the lines that `room` has a place for. */
static void choose_lines(struct profile *profile, const struct census *census,
			 struct census_room room)
{
	scoped(placed_lines_free) struct placed_lines placed =
		sharing_place(profile, WIDEST_LINE_BYTES);
	scoped_free struct census_candidate *candidates =
		mem_alloc(placed.lines.count + 1, sizeof(*candidates));
	struct table kept = TABLE(struct profile_line_access, totals);
	bool forms_crowds = profile->line_accesses.count > room.records;

	for (size_t i = 0; i < placed.lines.count; i++) {
		const struct placed_line *line = &placed.lines.items[i];

		candidates[i].key = line->key;
		candidates[i].records = line->accesses.end - line->accesses.first;
	}
	census_choose(census, candidates, placed.lines.count, room);
	for (size_t i = 0; i < placed.lines.count; i++)
		if (candidates[i].kept)
			copy_line(&kept, placed.lines.items[i].accesses, forms_crowds);
	table_clear(&profile->line_accesses);
	profile->line_accesses = kept;
}

static void reduce(struct bounded_merge *merge, size_t most_lines)
{
	scoped_profile *large = merge->profile;

	mem_return_large_blocks();
	choose_lines(large, &merge->census, (struct census_room){ KEPT_ACCESSES, most_lines });
	merge->profile = profile_create();
	/* Rows of like runs are joined already, which PART_TIMES spares doing again. */
	profile_merge_lines(merge->profile, large, SHARING_PARTS | PART_TIMES, NULL);
	merge->reduced_records = count_records(merge->profile);
	merge->was_reduced = true;
}

/* With a PMU, only snoops make a line contended. */
static uint64_t rank_of(const struct profile *profile, const struct profile_line_access *access)
{
	if (!profile->runs.count || profile->runs.items[0].unit != UNIT_ACCESSES)
		return access->totals.weight;
	return access->snoop == SNOOP_HITM || access->snoop == SNOOP_PEER ? access->totals.samples
									  : 0;
}

static void count_lines(struct bounded_merge *merge, const struct profile *profile)
{
	scoped(placed_lines_free) struct placed_lines placed =
		sharing_place(profile, WIDEST_LINE_BYTES);

	census_next_round(&merge->census);
	vec_each(line, &placed.lines)
		accesses_each(each, line->accesses)
			if (filter_matches_owner(merge->filter, profile, each->access->process,
						 each->access->site))
				census_count(&merge->census, line->key,
					     rank_of(profile, each->access),
					     each->access->totals.samples);
}

void sharing_merge_add(void *state, const struct profile *profile)
{
	struct bounded_merge *merge = state;

	if (bounded_merge_is_full(merge, count_records(merge->profile)))
		reduce(merge, KEPT_ACCESSES);
	count_lines(merge, profile);
	/* While they fit, whole rows number the sites, which settles ties between those. */
	if (merge->was_reduced)
		profile_merge_lines(merge->profile, profile, SHARING_PARTS, merge->filter);
	else
		profile_merge(merge->profile, profile, SHARING_PARTS, merge->filter);
}

void sharing_merge_finish(struct bounded_merge *merge)
{
	struct dropped *dropped = &merge->dropped;

	if (!merge->was_reduced)
		return;
	reduce(merge, FINAL_LINES);
	scoped(placed_lines_free) struct placed_lines placed =
		sharing_place(merge->profile, WIDEST_LINE_BYTES);

	dropped->samples = dropped->of_samples = merge->census.samples;
	vec_each(line, &placed.lines) {
		const struct profile_line_access *access = most_sampled(line->accesses)->access;
		uint64_t all = census_samples(&merge->census, line->key), kept = 0;

		accesses_each(each, line->accesses)
			kept += each->access->totals.samples;
		dropped->samples -= kept;
		if (all > kept)
			vec_push(&dropped->shortfalls,
				 (struct shortfall){ access->process,
						     access->address & -(uint64_t)WIDEST_LINE_BYTES,
						     all - kept });
	}
}
