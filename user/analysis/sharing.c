#include "analysis/sharing_callers.h"
#include "analysis/sharing_doubts.h"
#include "analysis/sharing_fix.h"
#include "analysis/sharing_line.h"
#include "records.h"
#include "source/data_source.h"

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
	vec_free_all(&sharing->doubts);
}

static int compare_lines(const void *left, const void *right)
{
	const struct sharing_line *a = left, *b = right;

	return sharing_compare_counts(&a->counts, &b->counts)
		       ?: compare_numbers(a->address, b->address) ?: compare_numbers(a->process, b->process);
}

static void find_lines(struct line_finder *finder)
{
	struct placed_lines placed = sharing_place(finder->profile, finder->sharing->line_bytes);

	if (placed.lines.count) {
		finder->callers = sharing_count_callers(finder->profile);
		finder->stores = sharing_find_stores(finder->profile);
	}
	vec_each(line, &placed.lines)
		sharing_consider_line(finder, line->accesses);
	sharing_drop_turns(finder->sharing);
	vec_sort(&finder->sharing->lines, compare_lines);
	table_clear(&finder->callers);
	table_clear(&finder->stores);
	placed_lines_free(&placed);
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
		sharing->measured |= timer ? address_is_own(facts->address_quality)
					   : facts->memory.snoop != SNOOP_UNKNOWN;
		if (facts->memory.snoop == snoop_of_evidence(sharing->evidence))
			*(snoop_is_remote(&facts->memory) == ANSWER_YES ? &sharing->remote
									: &sharing->local) +=
				row->totals.samples;
	}
}

static void survey_runs(const struct profile *profile, struct sharing *sharing)
{
	vec_each(run, &profile->runs) {
		sharing->lost_samples += run->lost_line_samples;
		sharing->measured &= unit_tells_cost(run->unit);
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
	sharing_add_doubts(&finder);
}
