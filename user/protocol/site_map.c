#include "protocol/site_map.h"

#include "profile/merge.h"
#include "util/bisect.h"
#include "util/scope.h"
#include "util/sort.h"

enum {
	NAME_OVERHEAD_BYTES = 32, /* its pointer and slots */
	MAX_ACCESSES = (1 << 24) - 1,
	/* More runs with one start come only of a hostile worker, and are not searched. */
	MAX_RUNS_AT_START = 4 * SITE_RUN_BYTES,
};

void site_map_init(struct site_map *map)
{
	*map = (struct site_map){ .store = profile_create(),
				  .accesses = TABLE_SET(struct profile_site),
				  .entries = TABLE(struct site_map_entry, site) };
}

void site_map_clear(struct site_map *map)
{
	profile_destroy(map->store);
	vec_free(&map->runs);
	vec_free(&map->packed);
	table_clear(&map->accesses);
	table_clear(&map->entries);
	map->store = NULL;
}

static size_t table_bytes(const struct table *table)
{
	return (size_t)table->count * table->record_bytes + table->capacity * 2 * sizeof(uint32_t);
}

size_t site_map_memory_bytes(const struct site_map *map)
{
	const struct profile *store = map->store;

	return sizeof(*store) + table_bytes(&map->entries) + table_bytes(&map->accesses) +
	       map->runs.count * sizeof(struct site_run) +
	       map->packed.count * sizeof(struct packed_site) + table_bytes(&store->frames) +
	       table_bytes(&store->types) + store->members.count * sizeof(struct profile_member) +
	       store->names.texts.count * NAME_OVERHEAD_BYTES + store->names.text_bytes;
}

static uint32_t add_access(struct site_map *map, struct profile_site site)
{
	site.offset = site.symbol = site.symbol_offset = site.frame = site.kind = 0;
	return map->accesses.count < MAX_ACCESSES ? table_intern(&map->accesses, &site) : 0;
}

void site_map_add(struct site_map *map, const struct profile_site *site)
{
	uint32_t offset = site->offset % SITE_RUN_BYTES;
	struct site_run *last = vec_last(&map->runs);
	struct site_run run = { .start = site->offset - offset,
				.symbol = site->symbol,
				.symbol_offset = site->symbol ? site->symbol_offset - offset : 0,
				.first = map->packed.count,
				.kind = site->kind };

	if (!last || last->start != run.start || last->symbol != run.symbol ||
	    last->symbol_offset != run.symbol_offset || last->kind != run.kind ||
	    last->first + last->count != run.first || last->count == SITE_RUN_BYTES)
		vec_push(&map->runs, run);
	map->runs.items[map->runs.count - 1].count++;
	vec_push(&map->packed, (struct packed_site){ site->frame, add_access(map, *site), offset });
}

void site_map_sort(struct site_map *map)
{
	vec_sort_by_key(&map->runs, NULL);
}

static bool find_in_run(const struct site_map *map, const struct site_run *run,
			const struct site_key *key, struct profile_site *site)
{
	for (uint32_t i = 0; run->kind == key->kind && i < run->count; i++) {
		const struct packed_site *packed = &map->packed.items[run->first + i];

		if (run->start + packed->offset != key->offset || !packed->access)
			continue;
		*site = *(const struct profile_site *)table_at(&map->accesses, packed->access);
		site->offset = key->offset;
		site->kind = key->kind;
		site->frame = packed->frame;
		site->symbol = run->symbol;
		site->symbol_offset = run->symbol ? run->symbol_offset + packed->offset : 0;
		return true;
	}
	return false;
}

static bool find_site(const struct site_map *map, const struct site_key *key,
		      struct profile_site *site)
{
	const struct site_run *runs = map->runs.items;
	uint64_t start = key->offset - key->offset % SITE_RUN_BYTES;
	size_t first = bisect(at, map->runs.count, runs[at].start < start);

	for (size_t i = first;
	     i < map->runs.count && runs[i].start == start && i - first < MAX_RUNS_AT_START; i++) {
		if (find_in_run(map, &runs[i], key, site))
			return true;
	}
	const struct site_map_entry *passing = table_find(
		&map->entries, &(struct site_key){ .offset = key->offset, .kind = key->kind });

	if (passing)
		*site = passing->site;
	return passing;
}

enum site_knowledge site_map_find(const struct site_map *map, const struct site_key *key,
				  struct profile_site *site)
{
	if (!find_site(map, key, site))
		return SITE_UNKNOWN;
	if (!key->data_high || !site_map_range_may_help(site))
		return SITE_KNOWN;
	const struct site_map_entry *more = table_find(&map->entries, key);

	if (!more)
		return SITE_LACKS_RANGE;
	if (more->site.type || more->site.variable)
		site->variable = more->site.variable;
	if (more->site.type) {
		site->type = more->site.type;
		site->type_from = more->site.type_from;
		site->type_offset = more->site.type_offset;
		site->field = more->site.field;
		site->type_miss = TYPE_MISS_NONE;
	}
	return SITE_KNOWN;
}

name_id site_map_name(struct profile *store, const char *text)
{
	if (!text || strnlen(text, SITE_MAP_MAX_NAME_BYTES + 1) <= SITE_MAP_MAX_NAME_BYTES)
		return profile_name(store, text);
	scoped_free char *cut = str_format("%.*s...", SITE_MAP_MAX_NAME_BYTES - 3, text);

	return profile_name(store, cut);
}

struct site_copier site_copier_open(const struct site_map *map, struct profile *into)
{
	const struct profile *from = map->store;

	return (struct site_copier){ from, into,
				     mem_alloc(from->names.texts.count + 1, sizeof(uint32_t)),
				     mem_alloc(from->frames.count + 1, sizeof(uint32_t)),
				     mem_alloc(from->types.count + 1, sizeof(uint32_t)) };
}

void site_copier_close(struct site_copier *copier)
{
	free(copier->names);
	free(copier->frames);
	free(copier->types);
}

static name_id copy_name(struct site_copier *copier, name_id name)
{
	if (name && !copier->names[name])
		copier->names[name] = profile_name(copier->into, profile_text(copier->from, name));
	return copier->names[name];
}

static uint32_t copy_frame(struct site_copier *copier, uint32_t id)
{
	if (!id || copier->frames[id])
		return copier->frames[id];
	struct profile_frame frame = *(struct profile_frame *)table_at(&copier->from->frames, id);

	frame.function = copy_name(copier, frame.function);
	frame.file = copy_name(copier, frame.file);
	frame.outer = copy_frame(copier, frame.outer);
	return copier->frames[id] = table_intern(&copier->into->frames, &frame);
}

static uint32_t copy_type(struct site_copier *copier, uint32_t id)
{
	if (id && !copier->types[id])
		copier->types[id] = profile_import_site(copier->into, copier->from,
							(struct profile_site){ .type = id })
					    .type;
	return copier->types[id];
}

struct profile_site site_copier_copy(struct site_copier *copier, struct profile_site site)
{
	site.symbol = copy_name(copier, site.symbol);
	site.frame = copy_frame(copier, site.frame);
	site.type = copy_type(copier, site.type);
	site.field = copy_name(copier, site.field);
	site.variable = copy_name(copier, site.variable);
	site.via = copy_name(copier, site.via);
	site.companions = copy_name(copier, site.companions);
	return site;
}

/* Both lists are sorted, and so is the result. */
static void merge_runs(struct site_map *map, const struct site_map *more)
{
	size_t old = map->runs.count, added = more->runs.count;

	map->runs.count += added;
	vec_reserve(&map->runs, map->runs.count);
	for (struct site_run *runs = map->runs.items; added;) {
		size_t to = old + added - 1;

		runs[to] = old && runs[old - 1].start > more->runs.items[added - 1].start
				   ? runs[--old]
				   : more->runs.items[--added];
	}
}

static void add_all(struct site_map *map, struct site_map *more)
{
	scoped(site_copier_close) struct site_copier copier = site_copier_open(more, map->store);
	scoped_free uint32_t *accesses = mem_alloc(more->accesses.count + 1, sizeof(*accesses));

	table_each(struct profile_site, access, &more->accesses)
		accesses[table_id(&more->accesses, access)] =
			add_access(map, site_copier_copy(&copier, *access));
	vec_each(run, &more->runs) {
		run->symbol = copy_name(&copier, run->symbol);
		run->first += map->packed.count;
	}
	merge_runs(map, more);
	vec_each(site, &more->packed)
		vec_push(&map->packed,
			 (struct packed_site){ copy_frame(&copier, site->frame),
					       accesses[site->access], site->offset });
	table_each(struct site_map_entry, entry, &more->entries) {
		struct site_map_entry *added = table_put(&map->entries, &entry->key, NULL);

		added->site = site_copier_copy(&copier, entry->site);
		added->is_passing = entry->is_passing;
	}
	map->build_id = copy_name(&copier, more->build_id);
	map->arch = more->arch;
}

void site_map_merge(struct site_map *map, struct site_map *more)
{
	struct site_map before = *map;

	if (!site_map_is_empty(map)) {
		add_all(map, more);
		return;
	}
	*map = *more;
	*more = before;
}
