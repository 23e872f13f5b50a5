/* Keeps the accesses to contended lines within bounds, however long a run is. */
#include "tally/tally_internal.h"

#include "line_filter.h"

struct line_heat {
	uint64_t line;

	uint64_t snoops, samples, entries;
	bool kept;
};

struct pruning {
	struct table lines;
	uint64_t dropped_samples;
};

static struct line_heat *heat_of(struct table *lines, const struct profile_line_access *access)
{
	uint64_t line = access->address >> LINE_SHIFT;

	return table_put(lines, &line, NULL);
}

static int hottest_first(const void *left, const void *right)
{
	const struct line_heat *a = *(struct line_heat *const *)left;
	const struct line_heat *b = *(struct line_heat *const *)right;

	return compare_numbers(b->snoops, a->snoops) ?: compare_numbers(b->samples, a->samples);
}

/* The hottest line stays, whatever it takes. */
static void keep_hottest(struct table *lines, size_t entries)
{
	VEC(struct line_heat *) order = { 0 };
	size_t taken = 0;

	table_each(struct line_heat, line, lines)
		vec_push(&order, line);
	vec_sort(&order, hottest_first);
	vec_each(line, &order) {
		taken += (*line)->entries;
		(*line)->kept = line == order.items || taken <= entries;
	}
	vec_free(&order);
}

static bool is_dropped(void *record, void *context)
{
	const struct profile_line_access *access = &((struct raw_line_access *)record)->access;
	struct pruning *pruning = context;
	bool kept = heat_of(&pruning->lines, access)->kept;

	pruning->dropped_samples += kept ? 0 : access->totals.samples;
	return !kept;
}

void tally_limit_lines(struct tally *tally, size_t entries)
{
	struct pruning pruning = { .lines = TABLE(struct line_heat, snoops) };

	if (tally->line_accesses.count <= entries)
		return;
	table_each(const struct raw_line_access, raw, &tally->line_accesses) {
		const struct profile_line_access *access = &raw->access;
		struct line_heat *heat = heat_of(&pruning.lines, access);
		bool snooped = access->snoop == SNOOP_HITM || access->snoop == SNOOP_PEER;

		heat->snoops += snooped ? access->totals.samples : 0;
		heat->samples += access->totals.samples;
		heat->entries++;
	}
	keep_hottest(&pruning.lines, entries / 2);
	table_remove_if(&tally->line_accesses, is_dropped, &pruning);
	tally_run(tally)->lost_line_samples += pruning.dropped_samples;
	table_clear(&pruning.lines);
}
