/* One cache line: its fields, its users, and the verdict. */
#include "analysis/sharing_line.h"

#include <string.h>

#include "util/units.h"

enum {
	/* What the timer must have seen of a thread on a line, for it to count as a user. */
	TIMER_MIN_SAMPLES = 3,
	TIMER_MIN_PERCENT = 2,
	/* Many threads, each below that, are no strays, given this much together. */
	TIMER_CROWD_PERCENT = 25,
};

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
	}
	vec_free(&line->fields);
	vec_free(&line->pids);
	users_free(&line->users);
	free(line->fix);
}

static const struct profile_site *site_of(const struct line_finder *finder, uint32_t id)
{
	static const struct profile_site unknown;

	return id ? table_at(&finder->profile->sites, id) : &unknown;
}

/* A PMU reports the load of a read-modify-write as a load; the instruction tells the rest. */
static bool writes(const struct line_finder *finder, const struct profile_line_access *access)
{
	return access->op == OP_STORE || access->op == OP_RMW ||
	       site_of(finder, access->site)->op == OP_RMW;
}

static void counts_add(const struct line_finder *finder, struct sharing_counts *counts,
		       const struct profile_line_access *access)
{
	uint64_t samples = access->totals.samples;

	totals_add(&counts->totals, &access->totals);
	*(writes(finder, access) ? &counts->stores : &counts->loads) += samples;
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

static int name_quality(const struct profile_site *site)
{
	return site->field ? 3 : site->variable ? 2 : site->type != 0;
}

/* Of the sites that know the best name, the heaviest speaks for the field. */
static void name_field(const struct line_finder *finder, struct sharing_field *field)
{
	vec_sort(&field->code, compare_code);
	vec_each(code, &field->code) {
		const struct profile_site *site = site_of(finder, code->site);

		if (name_quality(site) > name_quality(site_of(finder, field->site)))
			field->site = code->site;
		if (site->access_bytes > field->bytes)
			field->bytes = site->access_bytes;
	}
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
	}
	vec_each(each, &line->fields)
		name_field(finder, each);
}

struct thread_use {
	uint32_t id, is_cpu;

	uint64_t samples;
	uint16_t cpu; /* one that it ran on */
};

struct use {
	uint32_t threads;
	bool written;
};

/* Stray samples make no user. A crowd of light threads makes one, or on several CPUs two. */
static uint32_t users_under_timer(const struct table *threads, uint64_t samples)
{
	const struct thread_use *first_light = NULL;
	uint32_t users = 0, crowd_users = 1;
	uint64_t crowd_samples = 0;

	table_each(const struct thread_use, thread, threads) {
		if (thread->samples * 100 >= samples * TIMER_MIN_PERCENT) {
			users += thread->samples >= TIMER_MIN_SAMPLES;
			continue;
		}
		first_light = first_light ?: thread;
		crowd_users = thread->cpu != first_light->cpu ? 2 : crowd_users;
		crowd_samples += thread->samples;
	}
	return users + (first_light && crowd_samples * 100 >= samples * TIMER_CROWD_PERCENT
				? crowd_users
				: 0);
}

/* Who uses these bytes of a line. */
static struct use use_of_bytes(const struct line_finder *finder, struct run_of_accesses run,
			       uint32_t first, uint32_t count)
{
	struct table threads = TABLE(struct thread_use, samples);
	bool timer = finder->sharing->evidence == EVIDENCE_TIMER;
	struct use use = { 0 };
	uint64_t samples = 0;

	accesses_each(placed, run) {
		const struct profile_line_access *access = placed->access;
		uint32_t offset = access->address % finder->sharing->line_bytes;
		uint32_t bytes = site_of(finder, access->site)->access_bytes ?: 1;

		if (offset >= first + count || offset + bytes <= first)
			continue;
		/* The kernel's private data belongs to a CPU, whichever thread runs there. */
		bool by_cpu = (access->address >> 63 || access->tid == TID_OF_CROWD) &&
			      access->cpu != LINE_CPU_UNKNOWN;
		struct thread_use key = { by_cpu ? access->cpu : access->tid, .is_cpu = by_cpu };
		struct thread_use *thread = table_put(&threads, &key, NULL);

		thread->samples += access->totals.samples;
		thread->cpu = access->cpu;
		samples += access->totals.samples;
		use.written |= writes(finder, access);
	}
	use.threads = timer ? users_under_timer(&threads, samples) : threads.count;
	table_clear(&threads);
	return use;
}

/* Snoops prove a writer even where no store was sampled; any shared bytes may be its target. */
static enum sharing_kind judge(const struct line_finder *finder, struct run_of_accesses run,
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

static bool is_contended(const struct line_finder *finder, struct run_of_accesses run,
			 const struct sharing_line *line)
{
	if (finder->sharing->evidence != EVIDENCE_TIMER)
		return line->counts.local + line->counts.remote > 0;
	struct use use = use_of_bytes(finder, run, 0, finder->sharing->line_bytes);

	return use.threads > 1 && use.written && line->users.cpus.count > 1;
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
	if (!is_contended(finder, run, &line)) {
		sharing_line_free(&line);
		return;
	}
	line.kind = judge(finder, run, &line);
	line.percent = percent_of_all(finder, &line.counts);
	line.fix = sharing_fix(finder->profile, &line, finder->sharing->line_bytes);
	vec_push(&finder->sharing->lines, line);
}
