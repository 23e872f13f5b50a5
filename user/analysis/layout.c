#include "analysis/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "profile/merge.h"

/* A field is hot with this much of its type's weight, and enough samples to trust that. */
enum {
	HOT_PERCENT = 3,
	HOT_SAMPLES = 5,
	DEEPEST = UINT8_MAX + 1
};

void layouts_init(struct layouts *layouts, const struct filter *filter)
{
	*layouts = (struct layouts){
		.types = profile_create(),
		.accesses = query_create(
			KEYS(KEY_TYPE, KEY_FIELD, KEY_OFFSET, KEY_OP, KEY_PAGE_SIZE, KEY_TYPE_FROM),
			filter),
	};
}

void layouts_clear(struct layouts *layouts)
{
	profile_destroy(layouts->types);
	query_destroy(layouts->accesses);
}

void layouts_add(struct layouts *layouts, const struct profile *profile)
{
	profile_merge(layouts->types, profile, PART_MEMBERS, NULL);
	query_add(layouts->accesses, profile);
	layouts->line_bytes = MAX(layouts->line_bytes, profile_cache_line_bytes(profile, 1));
}

static int compare_pages(const void *left, const void *right)
{
	const struct page_heat *a = left, *b = right;

	return compare_numbers(a->page_bytes - 1, b->page_bytes - 1);
}

static void heat_add(struct field_heat *heat, const struct query_group *group)
{
	uint64_t op = group->values[KEY_OP].number, size = group->values[KEY_PAGE_SIZE].number;

	totals_add(&heat->totals, &group->totals);
	heat->loads += op == OP_LOAD ? group->totals.samples : 0;
	heat->stores += op == OP_STORE || op == OP_RMW ? group->totals.samples : 0;
	vec_each(page, &heat->pages)
		if (page->page_bytes == size) {
			totals_add(&page->totals, &group->totals);
			return;
		}
	vec_push(&heat->pages, (struct page_heat){ size, group->totals });
	vec_sort(&heat->pages, compare_pages);
}

static uint64_t member_bytes(const struct profile_member *member)
{
	return member->bit_count ? howmany(member->bit_offset + member->bit_count, 8)
				 : member->bytes;
}

static void add_fields(struct layout *layout, const struct profile *types,
		       const struct profile_type *type)
{
	uint64_t ends[DEEPEST + 1] = { 0 }; /* of the members so far, at each depth */

	for (uint32_t i = 0; i < type->member_count; i++) {
		const struct profile_member *member = &types->members.items[type->first_member + i];
		uint64_t start = member->offset + member->bit_offset / 8,
			 *end = &ends[member->depth];
		struct layout_field field = {
			.member = member,
			.path = profile_text(types, member->path),
			.type_name = profile_text(types, member->type_name),
			.hole_bytes = start > *end ? start - *end : 0,
		};

		*end = MAX(*end, member->offset + member_bytes(member));
		end[1] = member->offset;
		layout->hole_bytes += member->depth ? 0 : field.hole_bytes;
		vec_push(&layout->fields, field);
	}
	layout->padding_bytes =
		type->member_count && type->bytes > ends[0] ? type->bytes - ends[0] : 0;
}

/* All elements count as one. */
static uint64_t unnamed_offset(const struct layout *layout, const struct key_value *values)
{
	return layout->bytes ? MIN(values[KEY_OFFSET].number, layout->bytes)
			     : values[KEY_OFFSET].number;
}

static int by_offset(const void *left, const void *right)
{
	const struct profile_member *a = ((const struct layout_field *)left)->member;
	const struct profile_member *b = ((const struct layout_field *)right)->member;

	return compare_numbers(a->offset, b->offset) ?: compare_numbers(a->bytes, b->bytes);
}

/* A runtime need not tell of all fields. So no gap is called unused, and what was sampled gets a
 * row. */
static void add_unnamed_fields(struct layout *layout, const struct query *accesses,
			       struct key_value type)
{
	query_each(group, accesses) {
		if (key_value_compare(group.values[KEY_TYPE], type) != 0 ||
		    group.values[KEY_TYPE_FROM].number != TYPE_FROM_OBJECT)
			continue;
		layout->is_runtimes = true;
		if (!group.values[KEY_FIELD].known)
			table_intern(&layout->unnamed,
				     &(struct profile_member){
					     .offset = unnamed_offset(layout, group.values) });
	}
	if (!layout->is_runtimes)
		return;
	table_each(const struct profile_member, member, &layout->unnamed)
		vec_push(&layout->fields, { .member = member,
					    .path = layout->bytes && member->offset == layout->bytes
							    ? "(elements)"
							    : "(unnamed)" });
	vec_sort(&layout->fields, by_offset);
	vec_each(field, &layout->fields)
		field->hole_bytes = 0;
	layout->hole_bytes = layout->padding_bytes = 0;
}

/* Whether `path` is the member's own, or that of something inside it. */
static bool lies_in(const char *path, const char *member_path)
{
	size_t length = strlen(member_path);

	return strncmp(path, member_path, length) == 0 && strchr(".[", path[length]);
}

/* By name, since the members of a union share offsets. Without a name, the innermost by offset. */
static struct layout_field *field_of(struct layout *layout, const struct key_value *values)
{
	const char *path = values[KEY_FIELD].text;
	struct layout_field *by_name = NULL, *by_place = NULL;

	vec_each(field, &layout->fields) {
		if (!path && layout->is_runtimes && !field->member->path &&
		    field->member->offset == unnamed_offset(layout, values))
			return field;
		if (path && field->path && lies_in(path, field->path) &&
		    (!by_name || strlen(field->path) > strlen(by_name->path)))
			by_name = field;
		if (values[KEY_OFFSET].number - field->member->offset < field->member->bytes &&
		    (!by_place || field->member->depth > by_place->member->depth))
			by_place = field;
	}
	return by_name ?: path ? by_place : NULL;
}

static void heat_fields(struct layout *layout, const struct query_group *group)
{
	struct layout_field *field = field_of(layout, group->values);

	heat_add(&layout->heat, group);
	if (!field)
		return;
	field->own_weight += group->totals.weight;
	for (size_t at = field - layout->fields.items + 1, depth = DEEPEST; at > 0 && depth; at--) {
		struct layout_field *holder = &layout->fields.items[at - 1];

		if (holder->member->depth < depth) {
			heat_add(&holder->heat, group);
			depth = holder->member->depth;
		}
	}
}

/* An array's element has no one place, and a field larger than a line cannot be brought nearer. */
static bool is_hot(const struct layout *layout, const struct layout_field *field)
{
	uint64_t bytes = member_bytes(field->member);

	return percent_of(field->own_weight, layout->heat.totals.weight) >= HOT_PERCENT &&
	       field->heat.totals.samples >= HOT_SAMPLES && bytes && bytes <= layout->line_bytes &&
	       field->path && !strstr(field->path, "[].");
}

static void count_hot_lines(struct layout *layout)
{
	struct table lines = TABLE_SET(uint64_t);
	uint64_t counted_to = 0;

	vec_each(field, &layout->fields) {
		uint64_t start = field->member->offset, end = start + member_bytes(field->member);

		if (!(field->is_hot = is_hot(layout, field)))
			continue;
		table_intern(&lines, &(uint64_t){ start / layout->line_bytes });
		table_intern(&lines, &(uint64_t){ (end - 1) / layout->line_bytes });
		/* Bit-fields and the members of a union overlap. */
		layout->hot_bytes += end > counted_to ? end - MAX(start, counted_to) : 0;
		counted_to = MAX(counted_to, end);
		layout->hot_fields_are_written |= field->heat.stores > 0;
	}
	layout->hot_lines = lines.count;
	layout->needed_lines = MIN(howmany(layout->hot_bytes, layout->line_bytes), lines.count);
	table_clear(&lines);
}

static void mark_cold_members(struct layout *layout)
{
	unsigned int cold_depth = DEEPEST;

	vec_each(field, &layout->fields) {
		field->is_in_cold_member = field->member->depth > cold_depth;
		if (!field->is_in_cold_member)
			cold_depth = field->heat.totals.weight > field->own_weight
					     ? DEEPEST
					     : field->member->depth;
	}
}

void layout_build(const struct layouts *layouts, struct key_value type, struct layout *layout)
{
	const struct query *accesses = layouts->accesses;
	name_id name = names_find(&layouts->types->names, type.text);

	*layout = (struct layout){ .name = profile_text(layouts->types, name),
				   .hash = type.number,
				   .line_bytes = layouts->line_bytes,
				   .unnamed = TABLE_SET(struct profile_member) };
	table_each(const struct profile_type, known, &layouts->types->types)
		if (known->name == name && known->layout_hash == layout->hash &&
		    !layout->fields.count) {
			layout->bytes = known->bytes;
			add_fields(layout, layouts->types, known);
		}
	add_unnamed_fields(layout, accesses, type);
	query_each(group, accesses)
		if (key_value_compare(group.values[KEY_TYPE], type) == 0)
			heat_fields(layout, &group);
	layout->percent = percent_of(layout->heat.totals.weight, accesses->total.weight);
	count_hot_lines(layout);
	mark_cold_members(layout);
}

void layout_free(struct layout *layout)
{
	vec_each(field, &layout->fields)
		vec_free(&field->heat.pages);
	vec_free(&layout->fields);
	table_clear(&layout->unnamed);
	vec_free(&layout->heat.pages);
}

char *layout_advice(const struct layout *layout)
{
	const char *separator = "";
	char *advice = NULL;
	size_t length;

	if (layout->hot_lines <= layout->needed_lines || layout->is_runtimes)
		return NULL;
	FILE *out = mem_stream(&advice, &length);

	fputs("Bring together ", out);
	vec_each(field, &layout->fields)
		if (field->is_hot) {
			fprintf(out, "%s%s", separator, field->path);
			separator = ", ";
		}
	fprintf(out,
		": these %" PRIu64 " hot bytes lie on %" PRIu64
		" cache lines, and would fit in %" PRIu64 ".",
		layout->hot_bytes, layout->hot_lines, layout->needed_lines);
	if (layout->hot_fields_are_written)
		fputs(" Keep apart any that one thread writes while another uses its neighbour (see `pgbpf c2c`).",
		      out);
	fclose(out);
	return advice;
}
