/* One cache line: its fields and its users. */
#include "analysis/sharing_line.h"

#include <string.h>

#include "analysis/sharing_callers.h"
#include "analysis/sharing_fix.h"
#include "analysis/sharing_name.h"
#include "analysis/sharing_verdict.h"
#include "util/units.h"

static void set_add(number_set *set, uint32_t number)
{
	size_t place = set->count;

	while (place && set->items[place - 1] > number)
		place--;
	if (place && set->items[place - 1] == number)
		return;
	vec_push(set, number);
	memmove(set->items + place + 1, set->items + place,
		(set->count - 1 - place) * sizeof(number));
	set->items[place] = number;
}

static void users_add(struct sharing_users *users, const struct profile_line_access *access)
{
	if (access->tid == TID_OF_CROWD)
		users->has_more_threads = true;
	else
		set_add(&users->threads, access->tid);
	if (access->cpu != LINE_CPU_UNKNOWN)
		set_add(&users->cpus, access->cpu);
	if (access->cpu_node)
		set_add(&users->nodes, access->cpu_node - 1);
}

static void users_free(struct sharing_users *users)
{
	vec_free(&users->threads);
	vec_free(&users->cpus);
	vec_free(&users->nodes);
}

void sharing_line_free(struct sharing_line *line)
{
	vec_each(field, &line->fields) {
		users_free(&field->users);
		vec_free(&field->code);
		free(field->label);
		free(field->likely_label);
	}
	vec_free(&line->fields);
	vec_free(&line->pids);
	users_free(&line->users);
	free(line->fix);
}

static void counts_add(const struct line_finder *finder, struct sharing_counts *counts,
		       const struct profile_line_access *access)
{
	uint64_t samples = access->totals.samples;

	totals_add(&counts->totals, &access->totals);
	counts->watched += access->changes.watched;
	counts->changed += access->changes.changed;
	counts->overwritten += access->changes.overwritten;
	counts->late += access->changes.late;
	*(access_writes(finder->profile, access) ? &counts->stores : &counts->loads) += samples;
	if (access->snoop == snoop_of_evidence(finder->sharing->evidence))
		*(access->remote == ANSWER_YES ? &counts->remote : &counts->local) += samples;
}

int sharing_compare_counts(const struct sharing_counts *a, const struct sharing_counts *b)
{
	return compare_numbers(b->local + b->remote, a->local + a->remote)
		       ?: compare_numbers(b->totals.weight, a->totals.weight);
}

static int compare_code(const void *left, const void *right)
{
	const struct sharing_code *a = left, *b = right;

	return sharing_compare_counts(&a->counts, &b->counts) ?: compare_numbers(a->site, b->site);
}

static struct sharing_code *code_at(struct sharing_field *field, uint32_t site)
{
	vec_each(code, &field->code)
		if (code->site == site)
			return code;
	vec_push(&field->code, (struct sharing_code){ .site = site });
	return &field->code.items[field->code.count - 1];
}

static void measure_field(const struct profile *profile, struct sharing_field *field)
{
	vec_sort(&field->code, compare_code);
	vec_each(code, &field->code)
		if (site_or_none(profile, code->site)->access_bytes > field->bytes)
			field->bytes = site_or_none(profile, code->site)->access_bytes;
}

static void gather(const struct line_finder *finder, struct run_of_accesses run,
		   struct sharing_line *line)
{
	struct sharing_field *field = NULL;
	uint64_t most_samples = 0;

	accesses_each(placed, run) {
		const struct profile_line_access *access = placed->access;
		const struct profile_process *process =
			table_at(&finder->profile->processes, access->process);
		uint32_t offset = access->address % finder->sharing->line_bytes;

		if (!field || field->offset != offset) {
			vec_push(&line->fields, (struct sharing_field){ .offset = offset });
			field = &line->fields.items[line->fields.count - 1];
		}
		if (access->totals.samples > most_samples) {
			most_samples = access->totals.samples;
			line->address = access->address - offset;
			line->process = access->process;
		}
		if (process)
			set_add(&line->pids, process->pid);
		counts_add(finder, &line->counts, access);
		counts_add(finder, &field->counts, access);
		counts_add(finder, &code_at(field, access->site)->counts, access);
		users_add(&line->users, access);
		users_add(&field->users, access);
		field->saw_changed |= changes_in_line(access, finder->sharing->line_bytes);
	}
	vec_each(each, &line->fields)
		measure_field(finder->profile, each);
}

static double percent_of_all(const struct line_finder *finder, const struct sharing_counts *counts)
{
	const struct sharing *sharing = finder->sharing;
	bool timer = sharing->evidence == EVIDENCE_TIMER;
	uint64_t part = timer ? counts->totals.weight : counts->local + counts->remote;
	uint64_t whole = timer ? finder->total_weight : sharing->local + sharing->remote;

	return percent_of(part, whole);
}

void sharing_consider_line(const struct line_finder *finder, struct run_of_accesses run)
{
	struct sharing_line line = { 0 };

	gather(finder, run, &line);
	if (!sharing_is_contended(finder, run, &line)) {
		sharing_line_free(&line);
		return;
	}
	byte_mask changed = 0;

	vec_each(field, &line.fields)
		changed |= field->saw_changed;
	vec_each(field, &line.fields)
		field->was_changed = changed & bytes_of_field(field);
	sharing_judge(finder, run, &line);
	sharing_find_callers(finder, &line);
	sharing_name_fields(finder->profile, &line, changed);
	line.percent = percent_of_all(finder, &line.counts);
	line.fix = sharing_fix(finder, &line);
	vec_push(&finder->sharing->lines, line);
}
