#include "protocol/site_map.h"

#include <errno.h>

#include "profile/words.h"
#include "util/cursor.h"
#include "util/scope.h"

enum {
	NAME_MEMORY_BYTES = 64, /* a typical one, with its slots */
};

/* Followed by the names, each ending in 0, and by the other records as they are in memory. */
struct encoded_header {
	uint32_t names, frames, members, types, entries;
	uint32_t build_id, arch;
};

void site_map_init(struct site_map *map)
{
	*map = (struct site_map){ .store = profile_create(),
				  .entries = TABLE(struct site_map_entry, site) };
}

void site_map_clear(struct site_map *map)
{
	profile_destroy(map->store);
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

	return sizeof(*store) + table_bytes(&map->entries) + table_bytes(&store->frames) +
	       table_bytes(&store->types) + store->members.count * sizeof(struct profile_member) +
	       store->names.texts.count * NAME_MEMORY_BYTES;
}

const struct site_map_entry *site_map_find(const struct site_map *map, const struct site_key *key)
{
	const struct site_map_entry *entry = table_find(
		&map->entries, &(struct site_key){ .offset = key->offset, .kind = key->kind });

	if (!entry || !key->data_high || !site_map_range_may_help(&entry->site))
		return entry;
	return table_find(&map->entries, key);
}

static name_id copy_name(struct profile *into, const struct profile *from, name_id name)
{
	return profile_name(into, profile_text(from, name));
}

static uint32_t copy_frame(struct profile *into, const struct profile *from, uint32_t id)
{
	const struct profile_frame *chain[SITE_MAP_MAX_FRAMES];
	size_t depth = 0;
	uint32_t outer = 0;

	for (; id && depth < SITE_MAP_MAX_FRAMES; id = chain[depth++]->outer)
		chain[depth] = table_at(&from->frames, id);
	while (depth-- > 0)
		outer = table_intern(
			&into->frames,
			&(struct profile_frame){
				.function = copy_name(into, from, chain[depth]->function),
				.file = copy_name(into, from, chain[depth]->file),
				.line = chain[depth]->line,
				.outer = outer,
			});
	return outer;
}

static uint32_t copy_type(struct profile *into, const struct profile *from, uint32_t id)
{
	if (!id)
		return 0;
	struct profile_type type = *(struct profile_type *)table_at(&from->types, id);

	type.name = copy_name(into, from, type.name);
	const struct profile_type *known = table_find(&into->types, &type);

	if (known)
		return table_id(&into->types, known);
	scoped_free struct profile_member *members = mem_alloc(type.member_count, sizeof(*members));

	for (uint32_t i = 0; i < type.member_count; i++) {
		members[i] = from->members.items[type.first_member + i];
		members[i].path = copy_name(into, from, members[i].path);
		members[i].type_name = copy_name(into, from, members[i].type_name);
	}
	return profile_add_type(into, &type, members);
}

struct profile_site site_map_export(const struct site_map *map, const struct site_map_entry *entry,
				    struct profile *into)
{
	struct profile_site site = entry->site;

	site.symbol = copy_name(into, map->store, site.symbol);
	site.field = copy_name(into, map->store, site.field);
	site.variable = copy_name(into, map->store, site.variable);
	site.frame = copy_frame(into, map->store, site.frame);
	site.type = copy_type(into, map->store, site.type);
	return site;
}

static void write_records(const void *records, size_t record_bytes, size_t count, FILE *out)
{
	if (count)
		fwrite(records, record_bytes, count, out);
}

void site_map_encode(const struct site_map *map, FILE *out)
{
	const struct profile *store = map->store;
	const struct table *tables[] = { &store->frames, &store->types, &map->entries };
	struct encoded_header header = {
		.names = store->names.texts.count,
		.frames = store->frames.count,
		.members = store->members.count,
		.types = store->types.count,
		.entries = map->entries.count,
		.build_id = map->build_id,
		.arch = map->arch,
	};

	write_records(&header, sizeof(header), 1, out);
	vec_each(text, &store->names.texts)
		write_records(*text, 1, strlen(*text) + 1, out);
	write_records(store->members.items, sizeof(struct profile_member), header.members, out);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		write_records(tables[i]->records, tables[i]->record_bytes, tables[i]->count, out);
}

static bool read_record(struct cursor *in, void *record, size_t bytes)
{
	const uint8_t *source = cursor_take(in, bytes);

	if (source)
		memcpy(record, source, bytes);
	return source;
}

/* In each of these a repeated record would shift the ids after it, and so is refused. */
static bool read_names(struct cursor *in, const struct encoded_header *header,
		       struct profile *store)
{
	for (uint64_t id = 1; id <= header->names; id++) {
		const char *text = cursor_string(in);

		if (in->failed || strlen(text) > SITE_MAP_MAX_NAME_BYTES ||
		    profile_name(store, text) != id)
			return false;
	}
	return header->build_id <= header->names && header->arch <= ARCH_ARM64;
}

static bool read_members(struct cursor *in, const struct encoded_header *header,
			 struct profile *store)
{
	struct profile_member member;

	for (uint32_t i = 0; i < header->members; i++) {
		if (!read_record(in, &member, sizeof(member)) || member.path > header->names ||
		    member.type_name > header->names)
			return false;
		vec_push(&store->members, member);
	}
	return true;
}

static bool read_frames(struct cursor *in, const struct encoded_header *header,
			struct profile *store)
{
	struct profile_frame frame;

	for (uint64_t id = 1; id <= header->frames; id++) {
		if (!read_record(in, &frame, sizeof(frame)) || frame.function > header->names ||
		    frame.file > header->names || frame.outer >= id ||
		    table_intern(&store->frames, &frame) != id)
			return false;
	}
	return true;
}

/* Each has members of its own, so that copies cannot outgrow the message. */
static bool read_types(struct cursor *in, const struct encoded_header *header,
		       struct profile *store)
{
	struct profile_type type;
	uint32_t members = 0;

	for (uint64_t id = 1; id <= header->types; id++) {
		if (!read_record(in, &type, sizeof(type)) || !type.name ||
		    type.name > header->names || type.first_member != members ||
		    type.member_count > header->members - members ||
		    table_intern(&store->types, &type) != id)
			return false;
		members += type.member_count;
	}
	return true;
}

static bool is_valid_entry(const struct site_map_entry *entry, const struct encoded_header *header)
{
	const struct profile_site *site = &entry->site;

	return site->offset == entry->key.offset && site->kind == entry->key.kind &&
	       site->kind <= SITE_RETURN && !site->image && site->symbol <= header->names &&
	       site->field <= header->names && site->variable <= header->names &&
	       site->frame <= header->frames && site->type <= header->types &&
	       site->op <= OP_NONE && site->pattern <= PATTERN_INDEXED && !site->unused[0] &&
	       !site->unused[1] &&
	       (site->type ? !site->type_miss : !!word_of(&type_miss_words, site->type_miss));
}

static bool read_entries(struct cursor *in, const struct encoded_header *header,
			 struct site_map *map)
{
	struct site_map_entry entry;

	for (uint32_t i = 0; i < header->entries; i++) {
		if (!read_record(in, &entry, sizeof(entry)) || !is_valid_entry(&entry, header))
			return false;
		table_intern(&map->entries, &entry);
	}
	return !cursor_left(in);
}

static void add_all(struct site_map *map, const struct site_map *more)
{
	table_each(struct site_map_entry, entry, &more->entries) {
		struct profile_site site = site_map_export(more, entry, map->store);
		struct site_map_entry *added = table_put(&map->entries, &entry->key, NULL);

		added->site = site;
		added->is_passing = entry->is_passing;
	}
	map->build_id = copy_name(map->store, more->store, more->build_id);
	map->arch = more->arch;
}

int site_map_add_encoded(struct site_map *map, const void *bytes, size_t size)
{
	struct cursor in = { .at = bytes, .end = (const uint8_t *)bytes + size };
	scoped(site_map_clear) struct site_map more;
	struct encoded_header header;

	site_map_init(&more);
	if (!read_record(&in, &header, sizeof(header)) || !read_names(&in, &header, more.store) ||
	    !read_members(&in, &header, more.store) || !read_frames(&in, &header, more.store) ||
	    !read_types(&in, &header, more.store) || !read_entries(&in, &header, &more))
		return -EBADMSG;
	more.build_id = header.build_id;
	more.arch = header.arch;
	if (map->entries.count) {
		add_all(map, &more);
		return 0;
	}
	struct site_map empty = *map;

	*map = more;
	more = empty;
	return 0;
}
