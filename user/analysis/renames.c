#include "analysis/renames.h"

#include <string.h>

enum {
	COMM_BYTES = 15, /* the kernel keeps so much of a program's name */
	MOST_CANDIDATES = 32,
};

typedef VEC(const char *) name_list;

struct search {
	const struct binary_names *old, *new;
	rename_list found;
};

void binary_names_init(struct binary_names *names, const struct filter *filter)
{
	*names = (struct binary_names){ query_create(KEYS(KEY_COMM), filter),
					query_create(KEYS(KEY_DSO), filter),
					query_create(KEYS(KEY_DSO, KEY_SYMBOL), filter),
					query_create(KEYS(KEY_MAPPING), filter) };
}

void binary_names_add(struct binary_names *names, const struct profile *profile)
{
	if (!names->processes)
		return;
	query_add(names->processes, profile);
	query_add(names->binaries, profile);
	query_add(names->functions, profile);
	query_add(names->mappings, profile);
}

void binary_names_clear(struct binary_names *names)
{
	query_destroy(names->processes);
	query_destroy(names->binaries);
	query_destroy(names->functions);
	query_destroy(names->mappings);
}

/* The key whose renames hold for this one. */
static enum key name_key(enum key key)
{
	return key == KEY_SERVICE ? KEY_COMM : key == KEY_DATA ? KEY_MAPPING : key;
}

static bool shows_in(const struct key_list *keys, enum key key)
{
	for (size_t i = 0; i < keys->count; i++)
		if (name_key(keys->items[i]) == key)
			return true;
	return false;
}

bool renames_apply_to(const struct key_list *keys)
{
	return shows_in(keys, KEY_COMM) || shows_in(keys, KEY_DSO) || shows_in(keys, KEY_MAPPING);
}

/* In a query by one key. */
static uint64_t weight_of(const struct query *query, const char *name)
{
	struct key_value values[KEY_COUNT] = { 0 };

	values[query->keys.items[0]] = (struct key_value){ true, name, 0 };
	const struct totals *totals = query_find(query, values);

	return totals ? totals->weight : 0;
}

/* The heaviest names that the other side lacks, in that order. "[jit]" is no file's name. */
static name_list names_only_in(struct query *query, const struct query *other)
{
	name_list names = { 0 };

	query_sort(query, ORDER_WEIGHT);
	query_each(group, query) {
		const char *name = group.values[query->keys.items[0]].text;

		if (name && *name != '[' && !weight_of(other, name) &&
		    names.count < MOST_CANDIDATES)
			vec_push(&names, name);
	}
	return names;
}

static const char *new_name(const rename_list *renames, enum key key, const char *old)
{
	vec_each(rename, renames)
		if (rename->key == key && same_text(rename->old, old))
			return rename->new;
	return old;
}

static bool is_taken(const struct search *search, enum key key, const char *old, const char *new)
{
	vec_each(rename, &search->found)
		if (rename->key == key &&
		    (same_text(rename->old, old) || same_text(rename->new, new)))
			return true;
	return false;
}

/* How much of a binary's time is in functions that were sampled in the other too, from 0 to 1. */
static double share_in_common(const struct binary_names *names, const char *binary,
			      const struct binary_names *other_names, const char *other)
{
	uint64_t common = 0;

	query_each(group, names->functions) {
		if (!group.values[KEY_SYMBOL].known ||
		    !same_text(group.values[KEY_DSO].text, binary))
			continue;
		group.values[KEY_DSO].text = other;
		if (query_find(other_names->functions, group.values))
			common += group.totals.weight;
	}
	return percent_of(common, weight_of(names->binaries, binary)) / 100;
}

static bool runs_as(const char *binary, const char *comm)
{
	return strncmp(binary, comm, COMM_BYTES) == 0;
}

static bool are_one_binary(const struct search *search, const char *old, const char *new)
{
	vec_each(rename, &search->found)
		if (rename->key == KEY_COMM && runs_as(old, rename->old) &&
		    runs_as(new, rename->new))
			return true;
	return share_in_common(search->old, old, search->new, new) > 0.5 &&
	       share_in_common(search->new, new, search->old, old) > 0.5;
}

static bool are_main_programs(const struct search *search, const char *old, const char *new)
{
	const struct query *before = search->old->processes, *after = search->new->processes;

	return weight_of(before, old) > before->total.weight / 2 &&
	       weight_of(after, new) > after->total.weight / 2;
}

static bool run_one_binary(const struct search *search, const char *old, const char *new)
{
	vec_each(rename, &search->found)
		if (rename->key == KEY_DSO && runs_as(rename->old, old) &&
		    runs_as(rename->new, new))
			return true;
	return false;
}

static bool map_one_binary(const struct search *search, const char *old, const char *new)
{
	return weight_of(search->old->binaries, basename(old)) &&
	       same_text(new_name(&search->found, KEY_DSO, basename(old)), basename(new));
}

static void pair(struct search *search, struct query *before, struct query *after,
		 bool (*are_one)(const struct search *, const char *, const char *))
{
	name_list gone = names_only_in(before, after), come = names_only_in(after, before);
	enum key key = before->keys.items[0];

	vec_each(old, &gone)
		vec_each(new, &come)
			if (!is_taken(search, key, *old, *new) && are_one(search, *old, *new))
				vec_push(&search->found, { key, *old, *new });
	vec_free(&gone);
	vec_free(&come);
}

rename_list renames_find(const struct binary_names *old, const struct binary_names *new,
			 const struct key_list *keys, bool is_same_work)
{
	struct search search = { .old = old, .new = new };
	rename_list shown = { 0 };

	if (!old->processes)
		return shown;
	if (is_same_work)
		pair(&search, old->processes, new->processes, are_main_programs);
	pair(&search, old->binaries, new->binaries, are_one_binary);
	pair(&search, old->processes, new->processes, run_one_binary);
	pair(&search, old->mappings, new->mappings, map_one_binary);
	vec_each(rename, &search.found)
		if (shows_in(keys, rename->key))
			vec_push(&shown, *rename);
	vec_free(&search.found);
	return shown;
}

struct query *renames_apply(const rename_list *renames, const struct query *old)
{
	struct query *renamed = query_create(old->keys, old->filter);

	renamed->runs = old->runs;
	renamed->types_by_name = old->types_by_name;
	query_each(group, old) {
		for (enum key key = 0; key < KEY_COUNT; key++)
			group.values[key].text =
				new_name(renames, name_key(key), group.values[key].text);
		query_add_values(renamed, group.values, &group.totals);
	}
	query_sort(renamed, ORDER_WEIGHT);
	return renamed;
}
