#include "analysis/layout.h"

#include <sys/param.h>

#include "util/scope.h"

enum {
	DEEPEST = UINT8_MAX + 1
};

static int compare_pages(const void *left, const void *right)
{
	const struct page_heat *a = left, *b = right;

	return compare_numbers(a->page_bytes - 1, b->page_bytes - 1);
}

static void heat_add(struct field_heat *heat, const struct type_use *use)
{
	uint64_t op = use->op, size = use->page_shift ? 1ULL << use->page_shift : 0;

	totals_add(&heat->totals, &use->totals);
	heat->loads += op == OP_LOAD ? use->totals.samples : 0;
	heat->stores += op == OP_STORE || op == OP_RMW ? use->totals.samples : 0;
	vec_each(page, &heat->pages)
		if (page->page_bytes == size) {
			totals_add(&page->totals, &use->totals);
			return;
		}
	vec_push(&heat->pages, (struct page_heat){ size, use->totals });
	vec_sort(&heat->pages, compare_pages);
}

static int by_place(const void *left, const void *right)
{
	const struct profile_member *a = *(const struct profile_member *const *)left;
	const struct profile_member *b = *(const struct profile_member *const *)right;

	return compare_numbers(a->offset, b->offset) ?: compare_numbers(a->bit_offset, b->bit_offset) ?: compare_numbers(a, b);
}

/* Adds the members from `first` that are as deep as it, by offset, and those inside each. */
static void add_in_order(struct layout *layout, const struct profile_member *first,
			 const struct profile_member *end)
{
	VEC(const struct profile_member *) siblings = { 0 };

	for (const struct profile_member *at = first; at < end && at->depth >= first->depth; at++)
		if (at->depth == first->depth)
			vec_push(&siblings, at);
	vec_sort(&siblings, by_place);
	vec_each(sibling, &siblings) {
		const struct profile_member *member = *sibling;

		vec_push(&layout->fields, { .member = member });
		if (member + 1 < end && member[1].depth > member->depth)
			add_in_order(layout, member + 1, end);
	}
	vec_free(&siblings);
}

/* Members of a union start over, and C++ moves the base that has a vtable to the front. */
static bool is_reordered(const struct layout *layout)
{
	const struct profile_member *last = NULL;
	bool goes_back = false;

	vec_each(field, &layout->fields) {
		if (field->member->depth)
			continue;
		if (same_text(field->path, "_vptr") ||
		    (last && field->member->offset < last->offset + last->bytes))
			return false;
		goes_back |= last && field->member < last;
		last = field->member;
	}
	return goes_back;
}

static void add_fields(struct layout *layout, const struct profile *types,
		       const struct profile_type *type)
{
	uint64_t ends[DEEPEST + 1] = { 0 }; /* of the members so far, at each depth */

	if (type->member_count)
		add_in_order(layout, &types->members.items[type->first_member],
			     &types->members.items[type->first_member] + type->member_count);
	vec_each(field, &layout->fields) {
		const struct profile_member *member = field->member;
		uint64_t start = member->offset + member->bit_offset / 8,
			 *end = &ends[member->depth];

		field->path = profile_text(types, member->path);
		field->type_name = profile_text(types, member->type_name);
		field->hole_bytes = start > *end ? start - *end : 0;
		*end = MAX(*end, member->offset + member_bytes(member));
		end[1] = member->offset;
		layout->hole_bytes += member->depth ? 0 : field->hole_bytes;
	}
	layout->is_reordered = is_reordered(layout);
	layout->padding_bytes =
		type->member_count && type->bytes > ends[0] ? type->bytes - ends[0] : 0;
}

/* All elements count as one. */
static uint64_t unnamed_offset(const struct layout *layout, const struct type_use *use)
{
	return layout->bytes ? MIN(use->offset, layout->bytes) : use->offset;
}

static int by_offset(const void *left, const void *right)
{
	const struct profile_member *a = ((const struct layout_field *)left)->member;
	const struct profile_member *b = ((const struct layout_field *)right)->member;

	return compare_numbers(a->offset, b->offset) ?: compare_numbers(a->bytes, b->bytes);
}

/* A runtime need not tell of all fields. So no gap is called unused, and what was sampled gets a
 * row. */
static void add_unnamed_fields(struct layout *layout)
{
	vec_each(placed, &layout->uses) {
		if (!placed->use->is_from_object)
			continue;
		layout->is_runtimes = true;
		if (!placed->use->field)
			table_intern(&layout->unnamed,
				     &(struct profile_member){
					     .offset = unnamed_offset(layout, placed->use) });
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

/* The direct member that "a|b" names first; else NULL. */
static const struct layout_field *first_alternative(const struct layout *layout, const char *path)
{
	size_t length = strcspn(path, "|.");

	vec_each(field, &layout->fields)
		if (path[length] == '|' && field->path && !field->member->depth &&
		    strcspn(field->path, "[") == length && !strncmp(field->path, path, length))
			return field;
	return NULL;
}

/* After the members that start where it does, and all that is inside them. */
static void insert_field(struct layout *layout, struct layout_field field)
{
	size_t at = 0;

	while (at < layout->fields.count &&
	       (layout->fields.items[at].member->depth ||
		layout->fields.items[at].member->offset <= field.member->offset))
		at++;
	vec_push(&layout->fields, field);
	memmove(&layout->fields.items[at + 1], &layout->fields.items[at],
		(layout->fields.count - 1 - at) * sizeof(field));
	layout->fields.items[at] = field;
}

/* An access that fits several variants or bit-fields alike gets a row of its own. */
static void add_alternatives(struct layout *layout, const struct profile *types)
{
	vec_each(placed, &layout->uses) {
		const char *path = profile_text(types, placed->use->field);
		const struct layout_field *first = path ? first_alternative(layout, path) : NULL;

		if (first)
			table_intern(
				&layout->unnamed,
				&(struct profile_member){ .path = placed->use->field,
							  .offset = first->member->offset,
							  .bytes = member_bytes(first->member) });
	}
	table_each(const struct profile_member, member, &layout->unnamed)
		insert_field(layout,
			     (struct layout_field){ .member = member,
						    .path = profile_text(types, member->path) });
}

/* By name, since the members of a union share offsets. Without a name, the innermost by offset. */
static struct layout_field *field_of(struct layout *layout, const struct type_use *use,
				     const char *path)
{
	struct layout_field *by_name = NULL, *by_place = NULL;

	vec_each(field, &layout->fields) {
		if (!path && layout->is_runtimes && !field->member->path &&
		    field->member->offset == unnamed_offset(layout, use))
			return field;
		if (path && field->path && path_lies_in(path, field->path) &&
		    (!by_name || strlen(field->path) > strlen(by_name->path)))
			by_name = field;
		if (use->offset - field->member->offset < field->member->bytes &&
		    (!by_place || field->member->depth > by_place->member->depth))
			by_place = field;
	}
	return by_name ?: path ? by_place : NULL;
}

static void heat_fields(struct layout *layout, struct field_use *placed, const char *path)
{
	const struct type_use *use = placed->use;
	struct layout_field *field = field_of(layout, use, path);

	placed->field = field;
	heat_add(&layout->heat, use);
	if (!field)
		return;
	field->own_weight += use->totals.weight;
	for (size_t at = field - layout->fields.items + 1, depth = DEEPEST; at > 0 && depth; at--) {
		struct layout_field *holder = &layout->fields.items[at - 1];

		if (holder->member->depth < depth) {
			heat_add(&holder->heat, use);
			depth = holder->member->depth;
		}
	}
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

static int heaviest_first(const void *left, const void *right)
{
	const struct layout_holder *a = left, *b = right;

	return compare_numbers(b->totals.weight, a->totals.weight) ?: strcmp(a->type, b->type) ?: strcmp(a->path, b->path);
}

static void add_holders(struct layout *layout, const struct type_uses *uses)
{
	struct table holders = TABLE(struct layout_holder, totals);

	vec_each(placed, &layout->uses) {
		const struct type_use *use = placed->use;

		if (!use->holder)
			continue;
		struct layout_holder key = { type_uses_name(uses, use->holder).text,
					     .path = profile_text(uses->types, use->holder_path) };

		totals_add(&((struct layout_holder *)table_put(&holders, &key, NULL))->totals,
			   &use->totals);
	}
	table_each(const struct layout_holder, holder, &holders)
		vec_push(&layout->holders, *holder);
	vec_sort(&layout->holders, heaviest_first);
	table_clear(&holders);
}

void layout_build(const struct type_uses *uses, struct key_value type, struct layout *layout)
{
	const struct profile *types = uses->types;
	name_id name = names_find(&types->names, type.text);
	scoped_free bool *is_meant = mem_alloc(types->types.count + 1, sizeof(*is_meant));

	*layout = (struct layout){ .name = profile_text(types, name),
				   .hash = type.number,
				   .line_bytes = uses->line_bytes,
				   .unnamed = TABLE_SET(struct profile_member) };
	table_each(const struct profile_type, known, &types->types) {
		if (known->name != name || known->layout_hash != layout->hash)
			continue;
		is_meant[table_id(&types->types, known)] = true;
		if (!layout->fields.count) {
			layout->bytes = known->bytes;
			add_fields(layout, types, known);
		}
	}
	table_each(const struct type_use, use, &uses->all)
		if (is_meant[use->type])
			vec_push(&layout->uses,
				 { use, .companions = profile_text(types, use->companions) });
	add_unnamed_fields(layout);
	if (!layout->is_runtimes)
		add_alternatives(layout, types);
	vec_each(placed, &layout->uses)
		heat_fields(layout, placed, profile_text(types, placed->use->field));
	layout->percent = percent_of(layout->heat.totals.weight, uses->total.weight);
	add_holders(layout, uses);
	mark_cold_members(layout);
}

void layout_free(struct layout *layout)
{
	vec_each(field, &layout->fields)
		vec_free(&field->heat.pages);
	vec_free(&layout->fields);
	vec_free(&layout->uses);
	vec_free(&layout->holders);
	table_clear(&layout->unnamed);
	vec_free(&layout->heat.pages);
}
