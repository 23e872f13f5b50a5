#include "types/nesting.h"

#include <string.h>

/* `x[]`, `x[0]` and `x[1]` are all written for an array of any length. */
static bool is_open_array(const struct type *type)
{
	return type->kind == TYPE_ARRAY && type->bytes <= type->target->bytes;
}

bool type_is_open_ended(struct type *type)
{
	for (int depth = 0; type->kind == TYPE_RECORD && depth < TYPE_MAX_DEPTH; depth++) {
		const member_list *members = type_members(type);

		if (!members->count || type->language == LANGUAGE_RUST ||
		    type->language == LANGUAGE_GO || type->language == LANGUAGE_FORTRAN)
			return false;
		type = members->items[members->count - 1].type;
	}
	return is_open_array(type);
}

uint64_t member_extent(const struct type *record, const struct member *member, int64_t offset)
{
	const struct member *next = member + 1;

	if (!member->type->is_declaration)
		return member->type->bytes;
	if (next < record->members.items + record->members.count && next->offset > member->offset &&
	    (uint64_t)offset >= next->offset)
		return 0;
	return type_definition(member->type)->bytes ?: record->bytes - member->offset;
}

/* Steps into the member or the element at `*offset`. NULL at a scalar, a union or a hole. */
static struct type *step_inside(struct type *type, int64_t *offset)
{
	const struct member *holder = NULL;

	if (type->kind == TYPE_ARRAY && type->target->bytes) {
		*offset = floor_remainder(*offset, type->target->bytes);
		return type->target;
	}
	if (type->kind != TYPE_RECORD || *offset < 0)
		return NULL;
	if (type->language != LANGUAGE_C)
		type = type_definition(type);
	const member_list near = type_members_near(type, *offset);

	/* An empty base class shares its offset with a real member. */
	vec_each(member, &near) {
		uint64_t inside = *offset - member->offset;

		if (member->overlaps || member->bit_count || (uint64_t)*offset < member->offset)
			continue;
		if (inside >= member_extent(type, member, *offset) &&
		    !(member == &type->members.items[type->members.count - 1] &&
		      type_is_open_ended(member->type)))
			continue;
		if (!holder || member->type->bytes >= holder->type->bytes)
			holder = member;
	}
	if (holder)
		*offset -= (int64_t)holder->offset;
	return holder ? holder->type : NULL;
}

bool type_holds(struct type *outer, int64_t offset, struct type *inner)
{
	inner = type_element(inner);
	for (int depth = 0; outer && depth < TYPE_MAX_DEPTH; depth++) {
		if (!offset && type_same(outer, inner))
			return true;
		outer = step_inside(outer, &offset);
	}
	return false;
}

struct type *type_record_around(struct type *type, int64_t *offset, uint64_t bytes)
{
	struct type *inner = type;
	int64_t inside = *offset;

	for (int depth = 0; depth < TYPE_MAX_DEPTH && (inner = step_inside(inner, &inside)) &&
			    inside + bytes <= inner->bytes;
	     depth++) {
		if (inner->kind == TYPE_RECORD) {
			type = inner;
			*offset = inside;
		}
	}
	return type;
}

struct type *type_common_part(struct type *a, int64_t a_offset, struct type *b, int64_t b_offset)
{
	for (int depth = 0; a && depth < TYPE_MAX_DEPTH; depth++) {
		if (!a_offset && a->kind != TYPE_ARRAY && type_holds(b, b_offset, a))
			return a;
		a = step_inside(a, &a_offset);
	}
	return NULL;
}

bool type_is_prefix(struct type *small, struct type *large)
{
	const member_list *first, *all;

	if (small->kind != TYPE_RECORD || large->kind != TYPE_RECORD ||
	    small->bytes >= large->bytes)
		return false;
	first = type_members(small);
	all = type_members(large);
	if (!first->count || first->count > all->count)
		return false;
	for (size_t i = 0; i < first->count; i++) {
		const struct member *a = &first->items[i], *b = &all->items[i];

		if (a->offset != b->offset || !a->name || !b->name || strcmp(a->name, b->name) != 0)
			return false;
	}
	return true;
}

bool type_links_to_itself(struct type *type)
{
	if (type->has_sought_link)
		return type->links_to_itself;
	type->has_sought_link = true;
	vec_each(member, type_members(type)) {
		struct type *pointee = type_pointee(type_element(member->type));

		type->links_to_itself |= pointee && type_same(pointee, type);
	}
	return type->links_to_itself;
}

bool type_is_empty(struct type *type)
{
	for (int depth = 0; depth < TYPE_MAX_DEPTH; depth++) {
		if (type->kind != TYPE_RECORD || type->is_declaration || type->bytes > 1)
			return false;
		if (!type_members(type)->count)
			break;
		type = type_members(type)->items[0].type;
	}
	return true;
}
