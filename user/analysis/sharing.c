#include "analysis/sharing.h"

#include <string.h>

enum {
	/* What the timer must have seen of a thread on a line, for it to count as a user. */
	TIMER_MIN_SAMPLES = 3,
	TIMER_MIN_PERCENT = 2,
};

/* An access, and the memory that it is in, whichever process made it. */
struct placed_access {
	uint64_t space, place;
	const struct profile_line_access *access;
};

/* Accesses that are next to each other after sorting. */
struct run_of_accesses {
	const struct placed_access *first, *end;
};

#define accesses_each(item, run)                                                                   \
	for (const struct placed_access *item = (run).first; item < (run).end; item++)

struct finder {
	const struct profile *profile;
	struct sharing *sharing;
	uint64_t total_weight;
	VEC(const struct profile_mapping *) shared_mappings; /* by process, then start */
};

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

static void line_free(struct sharing_line *line)
{
	vec_each(field, &line->fields) {
		users_free(&field->users);
		vec_free(&field->code);
	}
	vec_free(&line->fields);
	vec_free(&line->pids);
	users_free(&line->users);
	free(line->fix);
}

void sharing_free(struct sharing *sharing)
{
	vec_each(line, &sharing->lines)
		line_free(line);
	vec_free(&sharing->lines);
}

static enum snoop snoop_of_evidence(enum sharing_evidence evidence)
{
	return evidence == EVIDENCE_PEER ? SNOOP_PEER : SNOOP_HITM;
}

static const struct profile_site *site_of(const struct finder *finder, uint32_t id)
{
	static const struct profile_site unknown;

	return id ? table_at(&finder->profile->sites, id) : &unknown;
}

/* A PMU reports the load of a read-modify-write as a load; the instruction tells the rest. */
static bool writes(const struct finder *finder, const struct profile_line_access *access)
{
	return access->op == OP_STORE || access->op == OP_RMW ||
	       site_of(finder, access->site)->op == OP_RMW;
}

static void counts_add(const struct finder *finder, struct sharing_counts *counts,
		       const struct profile_line_access *access)
{
	uint64_t samples = access->totals.samples;

	totals_add(&counts->totals, &access->totals);
	*(writes(finder, access) ? &counts->stores : &counts->loads) += samples;
	if (access->snoop == snoop_of_evidence(finder->sharing->evidence))
		*(access->remote == ANSWER_YES ? &counts->remote : &counts->local) += samples;
}

/* Heaviest first: by snoops, and by weight where they are equal or there are none. */
static int compare_counts(const struct sharing_counts *a, const struct sharing_counts *b)
{
	int order = compare_numbers(b->local + b->remote, a->local + a->remote);

	return order ? order : compare_numbers(b->totals.weight, a->totals.weight);
}

static int compare_code(const void *left, const void *right)
{
	const struct sharing_code *a = left, *b = right;

	return compare_counts(&a->counts, &b->counts) ?: compare_numbers(a->site, b->site);
}

static int compare_lines(const void *left, const void *right)
{
	const struct sharing_line *a = left, *b = right;

	return compare_counts(&a->counts, &b->counts) ?: compare_numbers(a->address, b->address);
}

static struct sharing_code *code_at(struct sharing_field *field, uint32_t site)
{
	vec_each(code, &field->code)
		if (code->site == site)
			return code;
	vec_push(&field->code, (struct sharing_code){ .site = site });
	return &field->code.items[field->code.count - 1];
}

/* The heaviest site that knows a name speaks for the field. */
static void name_field(const struct finder *finder, struct sharing_field *field)
{
	vec_sort(&field->code, compare_code);
	vec_each(code, &field->code) {
		const struct profile_site *site = site_of(finder, code->site);

		if (!field->site && (site->type || site->variable))
			field->site = code->site;
		if (site->access_bytes > field->bytes)
			field->bytes = site->access_bytes;
	}
}

static void gather(const struct finder *finder, struct run_of_accesses run,
		   struct sharing_line *line)
{
	struct sharing_field *field = NULL;
	uint64_t most_samples = 0;

	accesses_each(placed, run)
	{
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
	}
	vec_each(each, &line->fields)
		name_field(finder, each);
}

struct thread_use {
	uint32_t tid, unused;
	uint64_t samples;
};

struct use {
	uint32_t threads;
	bool written;
};

/* Who uses these bytes of a line. Under the timer, a thread's stray samples do not count. */
static struct use use_of_bytes(const struct finder *finder, struct run_of_accesses run,
			       uint32_t first, uint32_t count)
{
	struct table threads = TABLE(struct thread_use, samples);
	bool timer = finder->sharing->evidence == EVIDENCE_TIMER;
	struct use use = { 0 };
	uint64_t samples = 0;

	accesses_each(placed, run)
	{
		const struct profile_line_access *access = placed->access;
		uint32_t offset = access->address % finder->sharing->line_bytes;
		uint32_t bytes = site_of(finder, access->site)->access_bytes ?: 1;

		if (offset >= first + count || offset + bytes <= first)
			continue;
		struct thread_use *thread =
			table_put(&threads, &(struct thread_use){ .tid = access->tid }, NULL);

		thread->samples += access->totals.samples;
		samples += access->totals.samples;
		use.written |= writes(finder, access);
	}
	table_each(struct thread_use, thread, &threads)
		use.threads += !timer || (thread->samples >= TIMER_MIN_SAMPLES &&
					  thread->samples * 100 >= samples * TIMER_MIN_PERCENT);
	table_clear(&threads);
	return use;
}

/* Snoops prove a writer even where no store was sampled; any shared bytes may then be its target.
 */
static enum sharing_kind judge(const struct finder *finder, struct run_of_accesses run,
			       struct sharing_line *line)
{
	uint64_t truly_shared_samples = 0;

	vec_each(field, &line->fields) {
		struct use use = use_of_bytes(finder, run, field->offset, field->bytes ?: 1);

		field->truly_shared = use.threads > 1 && (use.written || !line->counts.stores);
		if (field->truly_shared)
			truly_shared_samples += field->counts.totals.samples;
	}
	if (line->users.threads.count < 2)
		return SHARING_UNKNOWN;
	return truly_shared_samples * 2 > line->counts.totals.samples ? SHARING_TRUE
								      : SHARING_FALSE;
}

static bool is_contended(const struct finder *finder, struct run_of_accesses run,
			 const struct sharing_line *line)
{
	if (finder->sharing->evidence != EVIDENCE_TIMER)
		return line->counts.local + line->counts.remote > 0;
	struct use use = use_of_bytes(finder, run, 0, finder->sharing->line_bytes);

	return use.threads > 1 && use.written && line->users.cpus.count > 1;
}

static double percent_of_all(const struct finder *finder, const struct sharing_counts *counts)
{
	const struct sharing *sharing = finder->sharing;
	bool timer = sharing->evidence == EVIDENCE_TIMER;
	uint64_t part = timer ? counts->totals.weight : counts->local + counts->remote;
	uint64_t whole = timer ? finder->total_weight : sharing->local + sharing->remote;

	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void consider_line(const struct finder *finder, struct run_of_accesses run)
{
	struct sharing_line line = { 0 };

	gather(finder, run, &line);
	if (!is_contended(finder, run, &line)) {
		line_free(&line);
		return;
	}
	line.kind = judge(finder, run, &line);
	line.percent = percent_of_all(finder, &line.counts);
	line.fix = sharing_fix(finder->profile, &line, finder->sharing->line_bytes);
	vec_push(&finder->sharing->lines, line);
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

static struct placed_access place(const struct finder *finder, struct table *spaces,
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

static void find_lines(struct finder *finder)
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
		consider_line(finder,
			      (struct run_of_accesses){ all.items + first, all.items + end });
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

static void survey_rows(struct finder *finder)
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
	struct finder finder = { .profile = profile, .sharing = sharing };

	*sharing = (struct sharing){
		.evidence = best_evidence(profile, options->evidence),
		.line_bytes = options->line_bytes,
	};
	survey_rows(&finder);
	survey_runs(profile, sharing);
	find_lines(&finder);
}
