/* A site map as bytes, and the checks on those that come from a worker or the disk. */
#include "protocol/site_map.h"

#include <errno.h>

#include "profile/schema.h"
#include "util/cursor.h"
#include "util/scope.h"

/* Followed by the names, each ending in 0, and by the other records as they are in memory. */
struct encoded_header {
	uint32_t names, frames, members, types, entries, accesses, packed, runs;
	uint32_t build_id, arch;
};

static void write_records(const void *records, size_t record_bytes, size_t count, FILE *out)
{
	if (count)
		fwrite(records, record_bytes, count, out);
}

void site_map_encode(const struct site_map *map, FILE *out)
{
	const struct profile *store = map->store;
	const struct table *tables[] = { &store->frames, &store->types, &map->entries,
					 &map->accesses };
	struct encoded_header header = {
		.names = store->names.texts.count,
		.frames = store->frames.count,
		.members = store->members.count,
		.types = store->types.count,
		.entries = map->entries.count,
		.accesses = map->accesses.count,
		.packed = map->packed.count,
		.runs = map->runs.count,
		.build_id = map->build_id,
		.arch = map->arch,
	};

	write_records(&header, sizeof(header), 1, out);
	vec_each(text, &store->names.texts)
		write_records(*text, 1, strlen(*text) + 1, out);
	write_records(store->members.items, sizeof(struct profile_member), header.members, out);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		write_records(tables[i]->records, tables[i]->record_bytes, tables[i]->count, out);
	write_records(map->packed.items, sizeof(struct packed_site), header.packed, out);
	write_records(map->runs.items, sizeof(struct site_run), header.runs, out);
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
	return header->build_id <= header->names && header->arch < ARCH_COUNT;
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

static bool is_too_deep(const struct profile *store, uint32_t frame)
{
	for (int depth = 0; frame && depth < SITE_MAP_MAX_FRAMES; depth++)
		frame = ((const struct profile_frame *)table_at(&store->frames, frame))->outer;
	return frame;
}

static bool read_frames(struct cursor *in, const struct encoded_header *header,
			struct profile *store)
{
	struct profile_frame frame;

	for (uint64_t id = 1; id <= header->frames; id++) {
		if (!read_record(in, &frame, sizeof(frame)) ||
		    !record_is_valid(store, RECORD_FRAME, &frame) ||
		    table_intern(&store->frames, &frame) != id || is_too_deep(store, id))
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
		    !record_is_valid(store, RECORD_TYPE, &type) || type.first_member != members ||
		    type.member_count > header->members - members ||
		    table_intern(&store->types, &type) != id)
			return false;
		members += type.member_count;
	}
	return true;
}

static bool is_valid_site(const struct profile_site *site, const struct profile *store)
{
	return site->kind <= SITE_SOURCE && record_is_valid(store, RECORD_SITE, site) &&
	       (site->type ? !site->type_miss : !!word_of(&type_miss_words, site->type_miss));
}

static bool read_entries(struct cursor *in, const struct encoded_header *header,
			 struct site_map *map)
{
	struct site_map_entry entry;

	for (uint32_t i = 0; i < header->entries; i++) {
		if (!read_record(in, &entry, sizeof(entry)) ||
		    entry.site.offset != entry.key.offset || entry.site.kind != entry.key.kind ||
		    !is_valid_site(&entry.site, map->store))
			return false;
		table_intern(&map->entries, &entry);
	}
	return true;
}

static bool read_accesses(struct cursor *in, const struct encoded_header *header,
			  struct site_map *map)
{
	struct profile_site access;

	for (uint64_t id = 1; id <= header->accesses; id++) {
		if (!read_record(in, &access, sizeof(access)) ||
		    !is_valid_site(&access, map->store) ||
		    table_intern(&map->accesses, &access) != id)
			return false;
	}
	return true;
}

static bool read_packed(struct cursor *in, const struct encoded_header *header,
			struct site_map *map)
{
	struct cursor all = cursor_slice(in, header->packed, sizeof(struct packed_site));

	if (!all.left)
		return !all.failed;
	map->packed.items = mem_copy(all.at, all.left);
	map->packed.count = map->packed.capacity = header->packed;
	vec_each(site, &map->packed) {
		if (site->frame > header->frames || !site->access ||
		    site->access > header->accesses)
			return false;
	}
	return true;
}

static bool read_runs(struct cursor *in, const struct encoded_header *header, struct site_map *map)
{
	struct site_run run;
	uint64_t start = 0;

	for (uint32_t i = 0; i < header->runs; i++, start = run.start) {
		if (!read_record(in, &run, sizeof(run)) || run.start < start ||
		    run.symbol > header->names || run.kind > SITE_SOURCE ||
		    run.count > SITE_RUN_BYTES || (uint64_t)run.first + run.count > header->packed)
			return false;
		vec_push(&map->runs, run);
	}
	return true;
}

int site_map_add_encoded(struct site_map *map, const void *bytes, size_t size)
{
	struct cursor in = { .at = bytes, .left = size };
	scoped(site_map_clear) struct site_map more;
	struct encoded_header header;

	site_map_init(&more);
	if (!read_record(&in, &header, sizeof(header)) || !read_names(&in, &header, more.store) ||
	    !read_members(&in, &header, more.store) || !read_frames(&in, &header, more.store) ||
	    !read_types(&in, &header, more.store) || !read_entries(&in, &header, &more) ||
	    !read_accesses(&in, &header, &more) || !read_packed(&in, &header, &more) ||
	    !read_runs(&in, &header, &more) || in.left)
		return -EBADMSG;
	more.build_id = header.build_id;
	more.arch = header.arch;
	site_map_merge(map, &more);
	return 0;
}
