#include "types/target.h"

#include "types/flow.h"

enum {
	NEIGHBOUR_MAX_DISTANCE = 8, /* in elements */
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

/* A larger type that starts with this one has a member there. Wide stores may clear padding. */
static bool is_in_padding(const struct target *target, const struct member_query *query)
{
	return !target->match.path.count && query->bytes <= 8;
}

struct container_search {
	struct scope *scope;
	const struct member_query *query;
	struct target found;
	int readings, steps;
};

/* Code may also read the low half of an integer, or test one byte of it. It stays in its record. */
static bool may_be_meant(const struct target *target, const struct member_query *query)
{
	const struct member_match *match = &target->match;

	if (!match->is_exact && match->offset + query->bytes > target->type->bytes &&
	    !query->is_vector && !type_is_open_ended(target->type))
		return false;
	return fits_well(target, query) || match->rival_count ||
	       (match->leaf && match->leaf->kind == TYPE_INTEGER &&
		query->bytes < match->leaf->bytes && (match->at_start || query->bytes == 1));
}

/* Counts the records around a `part` in which `offset` from that part leads to a member. */
static void search_containers(struct container_search *search, struct type *part, int64_t offset)
{
	/* A library's nodes are templates, which each unit defines for itself. */
	bool with_heirs = search->scope->language == LANGUAGE_CXX && !via_is_wrapper(part);
	const container_list containers = *scope_containers(search->scope, part, with_heirs);
	struct target candidate;

	vec_each(container, &containers) {
		int64_t inside = (int64_t)container->offset + offset;

		if (++search->steps > CONTAINERS_MAX)
			search->readings = 2;
		if (search->readings > 1)
			return;
		if ((uint64_t)inside >= container->type->bytes)
			search_containers(search, container->type, inside);
		if (!try_type(container->type, inside, *search->query, &candidate) ||
		    !may_be_meant(&candidate, search->query))
			continue;
		if (!search->readings || !type_same(search->found.type, candidate.type) ||
		    search->found.match.offset != candidate.match.offset)
			search->readings++;
		search->found = candidate;
	}
}

/*
 * An offset outside a record is p[-1].x, container_of(p)->x or data behind a header, and the code
 * looks the same. It gets a type only if just one of the first two fits the access, and that of a
 * neighbour only if the program is seen to have arrays of the record.
 */
static bool try_outside(struct scope *scope, struct type *type, int64_t offset,
			struct member_query query, struct target *target)
{
	bool may_be_element = type->bytes && !type_links_to_itself(type) &&
			      !type_is_open_ended(type) &&
			      llabs(offset) / type->bytes <= NEIGHBOUR_MAX_DISTANCE &&
			      try_type(type, floor_remainder(offset, type->bytes), query, target) &&
			      fits_well(target, &query);
	bool has_arrays = may_be_element && scope_has_arrays_of(scope, type);
	struct container_search search = { .scope = scope, .query = &query };

	search_containers(&search, type, offset);
	if (!search.readings)
		return has_arrays;
	if (search.readings > 1 || !fits_well(&search.found, &query) || has_arrays ||
	    (may_be_element && (target->match.is_exact || !search.found.match.is_exact)))
		return false;
	*target = search.found;
	return true;
}

/* p[i + 1].x and the element i of an array behind a header both start past the first record. */
static enum type_miss try_element(struct scope *scope, const struct value *address,
				  struct member_query query, struct target *target)
{
	struct type *type = type_definition(address->pointee);

	if (!try_type(type, floor_remainder(address->offset, type->bytes), query, target))
		return query.stride ? TYPE_MISS_UNKNOWN_OFFSET : TYPE_MISS_OUTSIDE_TYPE;
	if (is_in_padding(target, &query))
		return TYPE_MISS_OUTSIDE_TYPE;
	if (address->offset < (int64_t)type->bytes ||
	    (target->match.is_exact && !type_links_to_itself(type) &&
	     address->stride <= type->bytes))
		return TYPE_MISS_NONE;
	return scope_has_arrays_of(scope, type) ? TYPE_MISS_NONE : TYPE_MISS_OUTSIDE_TYPE;
}

/* A step of the whole size of a record that ends in an open array leads into that, or to the next.
 */
static enum type_miss try_open_ended(struct type *type, int64_t offset, struct member_query query,
				     struct target *target)
{
	struct member_query unindexed = query;
	bool in_array = try_type(type, offset, query, target);
	struct target element;

	unindexed.stride = 0;
	if ((in_array && target->match.steps_fit) ||
	    !try_type(type, floor_remainder(offset, type->bytes), unindexed, &element) ||
	    !fits_well(&element, &query) ||
	    (in_array && element.match.leaf == target->match.leaf &&
	     element.match.offset == target->match.offset))
		return in_array ? TYPE_MISS_NONE : TYPE_MISS_UNKNOWN_OFFSET;
	if (offset >= (int64_t)type->bytes)
		return in_array && (target->match.is_exact || !element.match.is_exact)
			       ? TYPE_MISS_NONE
			       : TYPE_MISS_UNKNOWN_OFFSET;
	*target = element;
	return TYPE_MISS_NONE;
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
	/* Wide values far apart are the members of records, for which the scalars are only a pool.
	 */
	if (!query.is_vector && query.bytes > type->bytes && address->stride > query.bytes &&
	    address->evidence != EVIDENCE_ADDRESS)
		return TYPE_MISS_VOID_POINTER;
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

static enum type_miss try_bucket(struct type *bucket, int64_t offset, struct member_query query,
				 struct target *target)
{
	if (query.stride % bucket->bytes)
		return TYPE_MISS_UNKNOWN_OFFSET;
	query.stride = 0;
	query.descends = false;
	return try_type(bucket, floor_remainder(offset, bucket->bytes), query, target)
		       ? TYPE_MISS_NONE
		       : TYPE_MISS_OUTSIDE_TYPE;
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
	if (type_buckets(type) && (offset < 0 || query.descends))
		return try_bucket(type_buckets(type), offset, query, target);
	if (leaves_control_bytes(scope, address, type, &query))
		return TYPE_MISS_VOID_POINTER;
	if (type_is_scalar(type) && type->bytes)
		return try_scalar(address, type, query, target);
	if ((address->flags & VALUE_INDEXED) && type->bytes)
		return try_element(scope, address, query, target);
	if (query.stride && type->bytes && query.stride % type->bytes == 0)
		return try_open_ended(type, offset, query, target);
	if (try_type(type, offset, query, target)) {
		if (!is_in_padding(target, &query))
			return TYPE_MISS_NONE;
		/* A derived class puts its first members in the padding at the end of its base. */
		if (scope->language != LANGUAGE_CXX || query.stride)
			return TYPE_MISS_OUTSIDE_TYPE;
	} else if (query.stride) {
		return TYPE_MISS_UNKNOWN_OFFSET;
	}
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
		/* Text is also read a word at a time, from its start. */
		if (type_is_scalar(pointee) && pointee->bytes != query.bytes && address->number &&
		    query.bytes <= 8)
			continue;
		if (pointee->kind != TYPE_RECORD || pointee->is_declaration)
			return false;
		if (try_type(pointee, address->number, query, &candidate) &&
		    may_be_meant(&candidate, &query)) {
			*target = candidate;
			fitting++;
		}
	}
	return fitting == 1 && fits_well(target, &query);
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
