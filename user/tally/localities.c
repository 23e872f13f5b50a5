/* Gives each code location a locality, by the steps between its addresses. */
#include "tally/tally_internal.h"

#include <sys/param.h>

#include "line_filter.h"
#include "locality.h"
#include "profile/keys.h"
#include "util/bisect.h"
#include "util/clock.h"
#include "profile/turns.h"
#include "util/scope.h"

#define HISTORY_HALF_NS (30 * NS_PER_SECOND)

enum {
	LEAST_STEPS = 10,
	/* Random addresses in a large array step far two times in three. */
	FAR_ONE_IN = 4,
	CONTENDED_ONE_IN = 4,
	SHORT_ONE_IN = 4,
	/* Of one core's stream. An unrolled turn takes several lines, which share its samples. */
	TURNS_PER_NS = 2,
	NS_PER_LINE = 2,
	/* Each pass makes two far steps, which are few among more samples than this. */
	SAMPLES_PER_PASS = 2 * FAR_ONE_IN,
};

struct own_trails {
	struct trail trails[FEWEST_TRAILS];
	struct seen_lines seen;
};

/* One code location in all processes of a name, each of which may have too few steps. */
struct pool {
	name_id comm;
	uint32_t site; /* in the profile */

	struct steps steps;
	uint64_t samples, contended_samples;
	double widest; /* as from span_per_weight() */
};

struct earlier_pool {
	uint64_t hash; /* of the process's name and the code location, which outlast a profile */

	struct steps steps;
	double widest;
};

/* Forked processes have private lines at the same addresses. */
struct line_users {
	uint64_t line, process; /* 0 for the kernel's memory, and for shared memory */

	uint32_t tid;
	bool has_others, is_written, was_snooped;
	uint8_t halves; /* a bit for each 64 bytes in use. A watch sees one */
	struct line_watches watches;
	struct turns turns;
};

struct contention {
	struct table lines;
	uint64_t line_bytes;
	VEC(struct profile_mapping) shared; /* by process and start */
};

enum step tally_take_step(struct tally *tally, const struct sample *sample)
{
	if (!has_step(sample) || tally_run(tally)->unit == UNIT_FAULTS)
		return STEP_NONE;
	if (!tally->trails)
		tally->trails = mem_alloc(1, sizeof(*tally->trails));
	return take_step(&tally->trails->trails[trail_hash(sample) % FEWEST_TRAILS],
			 &tally->trails->seen, sample);
}

static struct raw_locality key_of(const struct profile_row *raw)
{
	return (struct raw_locality){ raw->process, raw->site, raw->stack,
				      .mapping = raw->mapping };
}

static uint64_t count_steps(struct steps steps)
{
	return steps.near + steps.onward + steps.far;
}

static void add_steps(struct steps *sum, struct steps more)
{
	sum->near += more.near;
	sum->onward += more.onward;
	sum->far += more.far;
	sum->short_runs += more.short_runs;
}

void tally_add_steps(struct tally *tally, const struct profile_row *raw,
		     const struct count_value *value)
{
	struct steps steps = { value->steps[0], value->steps[STEP_ONWARD - STEP_NEAR],
			       value->steps[STEP_FAR - STEP_NEAR] + value->short_runs,
			       value->short_runs };

	if (!count_steps(steps))
		return;
	struct raw_locality key = key_of(raw), *stored = table_put(&tally->localities, &key, NULL);

	add_steps(&stored->steps, steps);
	stored->low_address = MIN(value->low_address, stored->low_address ?: UINT64_MAX);
	stored->high_address = MAX(value->high_address, stored->high_address);
	stored->samples += value->samples;
	stored->weight += value->weight;
}

/* The bytes that a pass over all its addresses would cover, for each unit of weight in a sample. */
static double span_per_weight(const struct raw_locality *raw)
{
	return (double)(raw->high_address - raw->low_address) * (double)raw->samples /
	       (double)MAX(raw->weight, 1);
}

static struct pool pool_key(const struct tally *tally, uint32_t process, uint32_t site)
{
	const struct profile_process *owner = table_at(&tally->profile->processes, process);

	return (struct pool){ owner->comm, .site = site };
}

static struct pool *pool_of(struct tally *tally, uint32_t process, uint32_t raw_site)
{
	struct pool key = pool_key(tally, process, tally_named_site(tally, raw_site));

	return table_put(&tally->pools, &key, NULL);
}

static int by_process_and_start(const void *left, const void *right)
{
	const struct profile_mapping *a = left, *b = right;

	return compare_numbers(a->process, b->process) ?: compare_numbers(a->start, b->start);
}

static struct contention contention_create(const struct profile *profile)
{
	struct contention contention = { TABLE(struct line_users, tid),
					 .line_bytes = profile_cache_line_bytes(profile, 1) };

	table_each(const struct profile_mapping, mapping, &profile->mappings)
		if (mapping->flags & MAPPING_SHARED)
			vec_push(&contention.shared, *mapping);
	vec_sort(&contention.shared, by_process_and_start);
	return contention;
}

static void contention_clear(struct contention *contention)
{
	table_clear(&contention->lines);
	vec_free(&contention->shared);
}

static bool is_private(const struct contention *contention,
		       const struct profile_line_access *access)
{
	const struct profile_mapping *shared = contention->shared.items;
	struct profile_mapping place = { access->address, .process = access->process };
	size_t next = bisect(at, contention->shared.count,
			     by_process_and_start(&shared[at], &place) <= 0);

	if (next && shared[next - 1].process == access->process &&
	    access->address < shared[next - 1].end)
		return false;
	return !is_kernel_address(access->address);
}

static struct line_users *users_of(struct contention *contention,
				   const struct profile_line_access *access)
{
	struct line_users key = { .line = access->address / contention->line_bytes,
				  .process = is_private(contention, access) ? access->process : 0 };

	return table_put(&contention->lines, &key, NULL);
}

static void note_user(struct line_users *users, const struct raw_line_access *raw)
{
	const struct profile_line_access *access = &raw->access;

	users->has_others |= users->tid && users->tid != access->tid;
	users->has_others |= access->changes.changed > 1;
	users->tid = access->tid;
	users->is_written |= access->op != OP_LOAD || access->changes.changed;
	users->was_snooped |= access->snoop == SNOOP_HITM || access->snoop == SNOOP_PEER;
	users->halves |= 1 << access->address / LINE_WATCH_BYTES % 2;
	if (raw->is_beside)
		return;
	users->watches.samples += access->totals.samples;
	users->watches.late += access->changes.late;
	users->watches.watched += access->changes.watched;
	users->watches.changed += access->changes.changed;
}

static bool is_shared(const struct line_users *users)
{
	return users->was_snooped || (users->has_others && users->is_written);
}

static bool is_in_turns(const struct line_users *users)
{
	return !users->was_snooped && users->halves != 3 && watches_show_turns(users->watches);
}

static void gather_turns(struct tally *tally, struct contention *contention)
{
	scoped(table_clear) struct table threads = turns_of_threads();
	scoped(table_clear) struct table noted = TABLE_SET(uint64_t);

	table_each(const struct raw_line_access, raw, &tally->line_accesses) {
		const struct line_users *users = users_of(contention, &raw->access);
		uint64_t line_and_thread =
			(uint64_t)table_id(&contention->lines, users) << 32 | raw->access.tid;
		bool is_new = false;

		table_put(&noted, &line_and_thread, &is_new);
		if (is_new && is_shared(users))
			turns_note(&threads, raw->access.tid, raw->access.address, users->watches,
				   is_in_turns(users));
	}
	table_each(const struct raw_line_access, raw, &tally->line_accesses)
		turns_gather(&threads, raw->access.tid, &users_of(contention, &raw->access)->turns);
}

static bool is_contended(const struct line_users *users)
{
	return is_shared(users) &&
	       !(is_in_turns(users) && turns_are_harmless(users->turns, users->watches.samples));
}

/* The table has pairs of lines, of which each may have one user. */
static void count_contended(struct tally *tally)
{
	scoped(contention_clear) struct contention contention = contention_create(tally->profile);

	table_each(const struct raw_line_access, raw, &tally->line_accesses)
		note_user(users_of(&contention, &raw->access), raw);
	gather_turns(tally, &contention);
	table_each(const struct raw_line_access, raw, &tally->line_accesses) {
		const struct profile_line_access *access = &raw->access;

		if (!raw->is_beside && is_contended(users_of(&contention, access)))
			pool_of(tally, access->process, access->site)->contended_samples +=
				access->totals.samples;
	}
}

void step_history_clear(struct step_history *history)
{
	table_clear(&history->newer);
	table_clear(&history->older);
}

void tally_use_history(struct tally *tally, struct step_history *history)
{
	if (!history->newer_ns || history->newer_ns >= HISTORY_HALF_NS) {
		table_clear(&history->older);
		*history = (struct step_history){ TABLE(struct earlier_pool, steps), history->newer,
						  0 };
	}
	history->newer_ns += tally_run(tally)->duration_ns ?: 1;
	tally->history = history;
}

static uint64_t lasting_hash(const struct profile *profile, const struct pool *pool)
{
	const struct profile_site *site = table_at(&profile->sites, pool->site);
	const struct profile_image *image = table_at(&profile->images, site->image);
	const name_id names[] = { pool->comm, site->symbol,
				  image ? image->build_id ?: image->path : 0 };
	uint64_t hash = site->offset << 8 | site->kind;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		hash = str_hash(profile_text(profile, names[i]), hash);
	return hash;
}

static void consult_history(struct tally *tally, struct pool *pool)
{
	uint64_t hash = lasting_hash(tally->profile, pool);
	struct earlier_pool *newer = table_put(&tally->history->newer, &hash, NULL);
	const struct earlier_pool *halves[] = { newer, table_find(&tally->history->older, &hash) };

	add_steps(&newer->steps, pool->steps);
	newer->widest = MAX(newer->widest, pool->widest);
	if (count_steps(pool->steps) >= LEAST_STEPS)
		return;
	pool->steps = (struct steps){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(halves) && halves[i]; i++) {
		add_steps(&pool->steps, halves[i]->steps);
		pool->widest = MAX(pool->widest, halves[i]->widest);
	}
}

void tally_pool_steps(struct tally *tally)
{
	tally->pools = TABLE(struct pool, steps);
	count_contended(tally);
	table_each(const struct raw_locality, raw, &tally->localities) {
		struct pool *pool = pool_of(tally, raw->process, raw->site);

		add_steps(&pool->steps, raw->steps);
		pool->widest = MAX(pool->widest, span_per_weight(raw));
	}
	table_each(const struct profile_row, raw, &tally->rows) {
		struct pool key = pool_key(tally, raw->process, tally_named_site(tally, raw->site));
		struct pool *pool = table_find(&tally->pools, &key);

		if (pool)
			pool->samples += raw->totals.samples;
	}
	table_each(struct pool, pool, &tally->pools)
		if (tally->history && pool->site)
			consult_history(tally, pool);
}

/* A fast stream comes round between two samples, unless its data are too wide for that. */
static bool could_come_round(const struct profile_run *run, int stride, double span)
{
	int bytes_per_line = MAX(stride, 1 << TRAIL_LINE_SHIFT);
	/* A PMU may count only the access that is first in its line. */
	int speed = run->unit == UNIT_ACCESSES
			    ? bytes_per_line
			    : MIN(stride * TURNS_PER_NS, bytes_per_line / NS_PER_LINE);

	return span <= speed * SAMPLES_PER_PASS;
}

/* Far steps in a loop that has a stride are a fast stream, or else short runs at random places. */
static enum locality judge(const struct profile *profile, uint32_t id, struct steps steps,
			   double span)
{
	const struct profile_run *run = &profile->runs.items[0];
	const struct profile_site *site = table_at(&profile->sites, id);
	uint64_t all = count_steps(steps);

	if (all < LEAST_STEPS)
		return LOCALITY_UNKNOWN;
	if (steps.far * FAR_ONE_IN <= all)
		return steps.onward > steps.near ? LOCALITY_STREAM : LOCALITY_CACHED;
	if (!site_is_sequential(profile, id, run->base_page_bytes))
		return LOCALITY_SCATTERED;
	bool may_be_short = site->pattern == PATTERN_RUNS ||
			    steps.short_runs * SHORT_ONE_IN > steps.far ||
			    !could_come_round(run, abs(site->stride_bytes), span);

	return may_be_short ? LOCALITY_UNKNOWN : LOCALITY_STREAM;
}

enum locality tally_locality(const struct tally *tally, const struct profile_row *raw)
{
	const struct profile *profile = tally->profile;
	struct raw_locality own_key = key_of(raw);
	struct pool key = pool_key(tally, raw->process, tally_named_site(tally, raw->site));
	const struct raw_locality *own = table_find(&tally->localities, &own_key);
	const struct pool *pool = table_find(&tally->pools, &key);

	if (!pool || !raw->facts.address_quality)
		return LOCALITY_UNKNOWN;
	if (pool->contended_samples && pool->contended_samples * CONTENDED_ONE_IN >= pool->samples)
		return LOCALITY_CONTENDED;
	if (own && count_steps(own->steps) >= LEAST_STEPS)
		return judge(profile, key.site, own->steps, span_per_weight(own));
	return judge(profile, key.site, pool->steps, pool->widest);
}
