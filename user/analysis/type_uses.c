#include "analysis/type_uses.h"

#include <sys/param.h>

#include "profile/merge.h"
#include "profile/pmu.h"
#include "profile/standard_library.h"
#include "util/member_hash.h"
#include "util/scope.h"

/* Copies the names of one profile, each only once. */
struct importer {
	struct profile *into;
	const struct profile *from;
	name_id *names;
};

struct member_type {
	uint32_t member; /* in profile.members */

	uint32_t type;
};

void type_uses_init(struct type_uses *uses, const struct filter *filter)
{
	*uses = (struct type_uses){ filter, profile_create(),
				    .all = TABLE(struct type_use, totals) };
}

void type_uses_clear(struct type_uses *uses)
{
	profile_destroy(uses->types);
	table_clear(&uses->all);
}

static name_id import_name(struct importer *importer, name_id name)
{
	if (name && !importer->names[name])
		importer->names[name] =
			profile_name(importer->into, profile_text(importer->from, name));
	return importer->names[name];
}

static uint32_t import_type(struct importer *importer, uint32_t id)
{
	struct profile_type type = *(struct profile_type *)table_at(&importer->from->types, id);

	type.name = import_name(importer, type.name);
	return table_id(&importer->into->types, table_find(&importer->into->types, &type));
}

static void add_use(struct type_uses *uses, struct type_use use)
{
	totals_add(&((struct type_use *)table_put(&uses->all, &use, NULL))->totals, &use.totals);
}

static struct type_use use_of(struct importer *importer, const struct profile_row *row,
			      struct row_data data)
{
	const struct profile *profile = importer->from;
	const struct profile_site *site = table_at(&profile->sites, row->site);
	const struct profile_image *image = site ? table_at(&profile->images, site->image) : NULL;

	return (struct type_use){
		.offset = data.offset,
		.type = import_type(importer, data.type),
		.field = import_name(importer, data.field),
		.companions = site ? import_name(importer, site->companions) : 0,
		.op = row->facts.op,
		.page_shift = row->facts.page_shift,
		.locality = row->facts.locality,
		.is_from_object =
			key_value_of(KEY_TYPE_FROM, profile, row).number == TYPE_FROM_OBJECT,
		.is_in_library =
			image && is_standard_image(profile_text(profile, image->path) ?: ""),
		.totals = row_own_totals(row),
	};
}

/* A row of the timer's that has this field, at this offset. */
struct sampled_field {
	uint64_t offset;
	uint32_t type;
	name_id field;

	const struct profile_row *row;
};

/* A PMU beside the timer gives its latency to the fields that the timer has sampled. */
static void join_pmu(struct type_uses *uses, struct importer *importer)
{
	scoped(table_clear) struct table fields = TABLE(struct sampled_field, row);
	const struct profile *profile = importer->from;

	table_each(const struct profile_row, row, &profile->rows) {
		struct row_data data = profile_row_data(profile, row);

		if (row->totals.samples && key_value_of(KEY_TYPE, profile, row).known &&
		    filter_matches(uses->filter, profile, row))
			table_intern(&fields, &(struct sampled_field){ data.offset, data.type,
								       data.field, row });
	}
	table_each(const struct profile_row, row, &profile->pmu_rows) {
		struct row_data data = profile_row_data(profile, row);
		const struct sampled_field *field =
			table_find(&fields, &(struct sampled_field){ data.offset, data.type,
								     data.field, NULL });

		if (!field || !filter_matches(uses->filter, profile, row))
			continue;
		struct type_use use = use_of(importer, field->row, data);

		use.totals = row_joined_totals(row);
		add_use(uses, use);
	}
}

void type_uses_add(struct type_uses *uses, const struct profile *profile)
{
	scoped_free name_id *names = mem_alloc(profile->names.texts.count + 1, sizeof(*names));
	struct importer importer = { uses->types, profile, names };

	profile_merge(uses->types, profile, PART_MEMBERS, NULL);
	vec_each(run, &profile->runs)
		uses->unit = run->unit;
	uses->line_bytes = MAX(uses->line_bytes, profile_cache_line_bytes(profile, 1));
	table_each(const struct profile_row, row, &profile->rows) {
		if (!row->totals.samples || !filter_matches(uses->filter, profile, row))
			continue;
		struct row_data data = profile_row_data(profile, row);

		totals_add(&uses->total, &row->totals);
		if (key_value_of(KEY_TYPE, profile, row).known)
			add_use(uses, use_of(&importer, row, data));
	}
	if (profile->pmu_rows.count && filter_can_join(uses->filter))
		join_pmu(uses, &importer);
}

/* Makes "struct slot[4][8]" its element, with the size of that: 0 for a flexible array. */
static void take_element(char *name, const char *path, uint64_t *bytes)
{
	for (size_t end = strlen(path); end >= 2 && starts_with(path + end - 2, "[]"); end -= 2) {
		char *open = strrchr(name, '[');

		if (!open)
			return;
		uint64_t count = strtoull(open + 1, NULL, 10);

		*bytes = count ? *bytes / count : 0;
		*open = '\0';
	}
}

/* What follows a member's own path in that of something inside it; NULL if nothing does. */
static const char *path_inside(const char *path, const char *member_path)
{
	size_t length = strlen(member_path);

	return starts_with(path, member_path) && path[length] == '.' ? path + length + 1 : NULL;
}

/* A large type is flattened less deeply, so its member's layout must come from elsewhere. */
static uint32_t only_type_like(const struct profile *types, const struct profile_type *wanted)
{
	uint32_t found = 0;

	table_each(const struct profile_type, type, &types->types) {
		if (type->name != wanted->name || type->bytes != wanted->bytes ||
		    !type->member_count)
			continue;
		if (found)
			return 0;
		found = table_id(&types->types, type);
	}
	return found;
}

/* Adds the type of a member, from those that follow it before `end`. 0 if it is no record. */
static uint32_t add_member_type(struct profile *types, uint32_t index, uint32_t end)
{
	const struct profile_member outer = types->members.items[index];
	const char *path = profile_text(types, outer.path);
	scoped_free char *name = str_copy(profile_text(types, outer.type_name));
	scoped_free struct profile_member *members = mem_alloc(end - index, sizeof(*members));
	struct profile_type type = { .bytes = outer.bytes };
	uint64_t reach = 0;

	if (!name || strstr(name, "(unnamed)"))
		return 0;
	take_element(name, path, &type.bytes);
	type.name = profile_name(types, name);
	while (++index < end && types->members.items[index].depth > outer.depth) {
		struct profile_member member = types->members.items[index];
		const char *inside = path_inside(profile_text(types, member.path), path);

		if (!inside)
			return 0;
		member.path = profile_name(types, inside);
		member.offset -= outer.offset;
		member.depth -= outer.depth + 1;
		if (!member.depth)
			type.layout_hash = member_hash(type.layout_hash, inside, member.offset,
						       member.bit_offset, member.bit_count);
		reach = MAX(reach, member.offset + member.bytes);
		members[type.member_count++] = member;
	}
	if (!type.member_count)
		return only_type_like(types, &type);
	type.bytes = type.bytes ?: reach;
	return profile_add_type(types, &type, members);
}

static void add_member_uses(struct type_uses *uses, struct type_use use, struct table *known_types)
{
	struct profile *types = uses->types;
	const struct profile_type *holder = table_at(&types->types, use.type);
	const char *field = profile_text(types, use.field);
	uint32_t end = holder->first_member + holder->member_count;

	for (uint32_t index = holder->first_member; field && index < end; index++) {
		const struct profile_member member = types->members.items[index];
		const char *path = profile_text(types, member.path);
		bool added;

		if (!path || !path_lies_in(field, path) || use.offset < member.offset)
			continue;
		struct member_type *known = table_put(known_types, &index, &added);
		struct type_use inner = use;

		if (added)
			known->type = add_member_type(types, index, end);
		inner.type = known->type;
		inner.offset -= member.offset;
		inner.field = profile_name(types, path_inside(field, path));
		inner.holder = use.type;
		inner.holder_path = member.path;
		inner.holder_offset = member.offset;
		if (inner.type)
			add_use(uses, inner);
	}
}

void type_uses_add_members(struct type_uses *uses)
{
	struct table known_types = TABLE(struct member_type, type);

	for (uint32_t id = 1, count = uses->all.count; id <= count; id++)
		add_member_uses(uses, *(struct type_use *)table_at(&uses->all, id), &known_types);
	table_clear(&known_types);
}

struct key_value type_uses_name(const struct type_uses *uses, uint32_t type)
{
	const struct profile_type *known = table_at(&uses->types->types, type);

	return (struct key_value){ true, profile_text(uses->types, known->name),
				   known->layout_hash };
}

struct query *type_uses_by_type(const struct type_uses *uses)
{
	struct query *types = query_create(KEYS(KEY_TYPE), NULL);
	struct key_value values[KEY_COUNT];

	table_each(const struct type_use, use, &uses->all) {
		values[KEY_TYPE] = type_uses_name(uses, use->type);
		query_add_values(types, values, &use->totals);
	}
	query_sort(types, ORDER_WEIGHT);
	return types;
}
