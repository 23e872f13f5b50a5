#include "profile/census.h"

#include <sys/param.h>
#include <xxhash.h>

#include "util/scope.h"

enum {
	MOST_ENTRIES = 120000,
	ALWAYS_KEPT = 10,
};

struct entry {
	uint64_t key;

	uint64_t rank, samples;
	uint32_t rounds, last_round; /* in which it was seen */
};

struct contender {
	const struct entry *entry;
	struct census_candidate *candidate;
	uint32_t standing; /* comes before the rank; 0 is out of the running */
};

void bounded_merge_init(struct bounded_merge *merge, const struct filter *filter)
{
	*merge = (struct bounded_merge){ profile_create(), .filter = filter,
					 .census.entries = TABLE(struct entry, rank) };
}

void bounded_merge_clear(struct bounded_merge *merge)
{
	profile_destroy(merge->profile);
	table_clear(&merge->census.entries);
	vec_free(&merge->dropped.shortfalls);
}

/* A few things may be over the limit by themselves. */
bool bounded_merge_is_full(const struct bounded_merge *merge, size_t records)
{
	return records > MAX(BOUNDED_MERGE_RECORDS, merge->reduced_records * 3 / 2);
}

void census_count(struct census *census, uint64_t key, uint64_t rank, uint64_t samples)
{
	struct entry *entry = table_put(&census->entries, &key, NULL);

	entry->rank += rank;
	entry->samples += samples;
	entry->rounds += entry->last_round != census->round;
	entry->last_round = census->round;
	census->samples += samples;
}

uint64_t census_samples(const struct census *census, uint64_t key)
{
	const struct entry *entry = table_find(&census->entries, &key);

	return entry ? entry->samples : 0;
}

static int compare_contenders(const void *left, const void *right)
{
	const struct contender *a = left, *b = right;

	return compare_numbers(b->standing, a->standing)
		       ?: compare_numbers(b->entry->rank, a->entry->rank)
		       ?: compare_numbers(a->entry->key, b->entry->key);
}

enum claim {
	CLAIM_IN_LATEST_INPUT,
	CLAIM_SEEN_OFTEN,
	CLAIM_HEAVY,
	CLAIMS
};

static uint32_t standing_by(enum claim claim, const struct census *census,
			    const struct entry *entry)
{
	if (claim == CLAIM_IN_LATEST_INPUT)
		return entry->last_round == census->round;
	if (claim == CLAIM_SEEN_OFTEN)
		return entry->rounds > 1 ? entry->rounds : 0;
	return 1;
}

/* Each claim adds an equal part of the room, and leaves what it does not use to the next. */
static void admit(const struct contender *sorted, enum claim claim, struct census_room room,
		  struct census_room *used)
{
	size_t records = room.records * (claim + 1) / CLAIMS;
	size_t things = room.things * (claim + 1) / CLAIMS;

	for (size_t i = 0; sorted[i].standing; i++) {
		struct census_candidate *candidate = sorted[i].candidate;
		bool fits = used->records + candidate->records <= records && used->things < things;

		if (candidate->kept || !(fits || (claim == CLAIM_HEAVY && i < ALWAYS_KEPT)))
			continue;
		candidate->kept = true;
		/* So that one giant leaves room for others. */
		used->records += MIN(candidate->records, room.records / ALWAYS_KEPT);
		used->things++;
	}
}

void census_choose(const struct census *census, struct census_candidate *candidates, size_t count,
		   struct census_room room)
{
	static const struct entry unknown;
	scoped_free struct contender *all = mem_alloc(count + 1, sizeof(*all));
	struct census_room used = { 0 };

	for (size_t i = 0; i < count; i++) {
		all[i].entry = table_find(&census->entries, &candidates[i].key) ?: &unknown;
		all[i].candidate = &candidates[i];
	}
	for (enum claim claim = 0; claim < CLAIMS; claim++) {
		for (size_t i = 0; i < count; i++)
			all[i].standing = standing_by(claim, census, all[i].entry);
		qsort(all, count, sizeof(*all), compare_contenders);
		admit(all, claim, room, &used);
	}
}

static void forget_half(struct census *census)
{
	struct table all = census->entries;
	scoped_free struct census_candidate *candidates = mem_alloc(all.count, sizeof(*candidates));

	table_each(const struct entry, entry, &all)
		candidates[table_id(&all, entry) - 1].key = entry->key;
	census_choose(census, candidates, all.count,
		      (struct census_room){ MOST_ENTRIES, MOST_ENTRIES / 2 });
	census->entries = TABLE(struct entry, rank);
	table_each(const struct entry, entry, &all)
		if (candidates[table_id(&all, entry) - 1].kept)
			table_intern(&census->entries, entry);
	table_clear(&all);
}

void census_next_round(struct census *census)
{
	if (census->entries.count > MOST_ENTRIES)
		forget_half(census);
	census->round++;
}

uint64_t census_key_add(uint64_t key, const char *text, uint64_t number)
{
	key = XXH3_64bits_withSeed(&number, sizeof(number), key);
	return text ? str_hash(text, key) : key;
}

uint64_t census_key_of_process(const struct profile *profile, uint32_t id)
{
	const struct profile_process *process = table_at(&profile->processes, id);

	if (!process)
		return 0;
	const name_id names[] = { process->host,   process->boot_id,   process->comm,
				  process->cgroup, process->container, process->pod };
	uint64_t key = census_key_add(process->start_ticks, NULL, process->exec_count);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		key = census_key_add(key, profile_text(profile, names[i]), process->pid);
	return key;
}
