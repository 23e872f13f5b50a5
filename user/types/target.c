#include "types/target.h"

enum {
	NEIGHBOUR_MAX_DISTANCE = 8, /* in elements */
	CONTAINER_MAX_DEPTH = 2,
	LIBRARY_CLASS_MAX_OFFSET = 32,
};

static bool try_type(struct type *type, int64_t offset, struct member_query query,
		     struct target *target)
{
	query.offset = offset;
	if (!member_find(type, &query, &target->match))
		return false;
	target->type = type;
	target->miss = TYPE_MISS_NONE;
	return true;
}

/* A vector may cover many members, but any other access fits one. */
static bool fits_well(const struct target *target, const struct member_query *query)
{
	return target->match.is_exact || (target->match.at_start && query->bytes >= 8);
}

struct container_search {
	struct scope *scope;
	const struct member_query *query;
	struct target found;
	int fitting, steps;
};

/* Counts the records around a `part` in which `offset` from that part leads to a fitting member. */
static void search_containers(struct container_search *search, struct type *part, int64_t offset,
			      int depth)
{
	const container_list containers = *scope_containers(search->scope, part);
	struct target candidate;

	vec_each(container, &containers) {
		int64_t inside = (int64_t)container->offset + offset;

		if (++search->steps > CONTAINERS_MAX)
			search->fitting = 2;
		if (search->fitting > 1)
			return;
		if ((uint64_t)inside >= container->type->bytes && depth < CONTAINER_MAX_DEPTH)
			search_containers(search, container->type, inside, depth + 1);
		if (!try_type(container->type, inside, *search->query, &candidate) ||
		    !fits_well(&candidate, search->query))
			continue;
		if (!search->fitting || !type_same(search->found.type, candidate.type) ||
		    search->found.match.offset != candidate.match.offset)
			search->fitting++;
		search->found = candidate;
	}
}

/*
 * An offset outside a record is p[-1].x or container_of(p)->x, and the code looks the same. It gets
 * a type only if just one of all those readings fits the access.
 */
static bool try_outside(struct scope *scope, struct type *type, int64_t offset,
			struct member_query query, struct target *target)
{
	bool may_be_element = type->bytes && !type_links_to_itself(type) &&
			      !type_is_open_ended(type) &&
			      llabs(offset) / type->bytes <= NEIGHBOUR_MAX_DISTANCE &&
			      try_type(type, floor_remainder(offset, type->bytes), query, target) &&
			      fits_well(target, &query);
	struct container_search search = { .scope = scope, .query = &query };

	search_containers(&search, type, offset, 0);
	if (!may_be_element && search.fitting == 1)
		*target = search.found;
	return may_be_element + search.fitting == 1;
}

static enum type_miss try_scalar(const struct value *address, struct type *type,
				 struct member_query query, struct target *target)
{
	bool is_inside = (uint64_t)address->offset < type->bytes;

	if (!is_inside && (address->flags & VALUE_TENTATIVE) && !(address->flags & VALUE_INDEXED))
		return TYPE_MISS_OUTSIDE_TYPE;
	if (address->evidence == EVIDENCE_ADDRESS && !(address->flags & VALUE_INDEXED) &&
	    (address->inner_stride || !is_inside))
		return TYPE_MISS_UNKNOWN_OFFSET;
	query.stride = 0;
	return try_type(type,
			address->inner_stride ? 0 : floor_remainder(address->offset, type->bytes),
			query, target)
		       ? TYPE_MISS_NONE
		       : TYPE_MISS_UNKNOWN_OFFSET;
}

/* clang leaves classes such as std::string to a library's debug info: known, but for fields. */
static bool is_in_library_class(const struct value *address, const struct type *type)
{
	return type->language == LANGUAGE_CXX && !(address->flags & VALUE_TENTATIVE) &&
	       (uint64_t)address->offset < LIBRARY_CLASS_MAX_OFFSET;
}

/* A larger type that starts with this one has a member there. Wide stores may clear padding. */
static bool is_in_padding(const struct target *target, const struct member_query *query)
{
	return !target->match.path.count && query->bytes <= 8;
}

/*
 * Hash tables in Rust and Go declare a pointer to their control bytes, and reach their entries from
 * it: before those bytes, or at a distance that is known only when they run.
 */
static bool leaves_control_bytes(const struct scope *scope, const struct value *address,
				 struct type *type, const struct member_query *query)
{
	struct member_match match;

	if (query->bytes == 1)
		return false;
	if (scope->language == LANGUAGE_RUST)
		return type->bytes == 1 && (address->offset < 0 || query->descends);
	return scope->language == LANGUAGE_GO && type->kind == TYPE_RECORD && type->bytes <= 8 &&
	       (address->offset || address->stride) &&
	       member_find(type, &(struct member_query){ 0 }, &match) && match.leaf &&
	       type_is_byte(match.leaf);
}

static enum type_miss try_pointee(struct scope *scope, const struct value *address,
				  struct member_query query, struct target *target)
{
	struct type *type = type_definition(address->pointee);
	int64_t offset = address->offset;

	query.stride = address->inner_stride;
	query.descends = address->flags & VALUE_DESCENDS;
	if (type->is_declaration)
		return is_in_library_class(address, type) && try_type(type, offset, query, target)
			       ? TYPE_MISS_NONE
			       : TYPE_MISS_INCOMPLETE_TYPE;
	if (leaves_control_bytes(scope, address, type, &query))
		return TYPE_MISS_VOID_POINTER;
	if (type_is_scalar(type) && type->bytes)
		return try_scalar(address, type, query, target);
	if ((address->flags & VALUE_INDEXED) && type->bytes)
		offset = floor_remainder(offset, type->bytes);
	if (try_type(type, offset, query, target))
		return is_in_padding(target, &query) ? TYPE_MISS_OUTSIDE_TYPE : TYPE_MISS_NONE;
	if (query.stride)
		return TYPE_MISS_UNKNOWN_OFFSET;
	if (!(address->flags & VALUE_TENTATIVE) && try_outside(scope, type, offset, query, target))
		return TYPE_MISS_NONE;
	return TYPE_MISS_OUTSIDE_TYPE;
}

/* A pointer from a union of pointers is the one whose target has a member that fits the access. */
static bool try_alternatives(const struct value *address, struct member_query query,
			     struct target *target)
{
	struct target candidate;
	int fitting = 0;

	vec_each(member, type_members(address->declared)) {
		struct type *pointee = type_pointee(member->type);

		if (!member->overlaps || (member->type->kind == TYPE_POINTER && !pointee))
			return false;
		if (!pointee)
			continue;
		pointee = type_definition(pointee);
		if (pointee->kind != TYPE_RECORD || pointee->is_declaration)
			return false;
		if (try_type(pointee, address->number, query, &candidate) &&
		    fits_well(&candidate, &query)) {
			*target = candidate;
			fitting++;
		}
	}
	return fitting == 1;
}

static enum type_miss miss_without_pointee(const struct value *address)
{
	if (address->base == BASE_FRAME)
		return TYPE_MISS_STACK_TEMPORARY;
	if (address->base)
		return TYPE_MISS_UNNAMED_DATA;
	return address->miss ?: address->declared ? TYPE_MISS_VOID_POINTER : TYPE_MISS_NO_VARIABLE;
}

void target_find(struct scope *scope, const struct value *address, struct member_query shape,
		 struct target *target)
{
	struct type *declared = type_pointee(address->declared);
	enum type_miss miss = address->pointee ? try_pointee(scope, address, shape, target)
					       : miss_without_pointee(address);

	if (miss == TYPE_MISS_VOID_POINTER && address->declared &&
	    address->declared->kind == TYPE_RECORD && !address->stride &&
	    !(address->flags & VALUE_DIFFERENCE) && try_alternatives(address, shape, target))
		return;
	/* It has strayed from the record that it came from, and still points to its own scalars. */
	if (miss && miss != TYPE_MISS_VOID_POINTER && address->pointee && declared &&
	    type_is_scalar(declared) && !(address->flags & (VALUE_TENTATIVE | VALUE_DIFFERENCE)) &&
	    try_type(declared, 0, shape, target))
		return;
	target->miss = miss;
	if (miss)
		target->type = NULL;
}
