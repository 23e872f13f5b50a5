#include "types/members.h"

#include <string.h>

#include "util/scope.h"

enum {
	SEARCH_MAX_STEPS = 20000,
	SCORE_AT_START = 16,
	SCORE_WIDTH = 16,
	SCORE_REGISTER_KIND = 4,
	SCORE_VALUE_TYPE = 2,
	SCORE_STRIDE = 1,
};

struct search {
	const struct member_query *query;
	int steps;
};

/* What is left of a query inside some member. */
struct spot {
	int64_t offset;
	uint32_t stride;
	int depth;
	bool is_last; /* nothing follows in the whole type, so an array may run on */
};

static bool find_in(struct search *search, struct type *type, struct spot spot,
		    struct member_match *match);

static void start_match(struct member_match *match, struct type *leaf, struct spot spot)
{
	match->path.count = spot.depth;
	match->leaf = leaf;
	match->offset = spot.offset;
	match->at_start = leaf && !spot.offset;
	match->steps_fit = match->is_exact = match->has_many_pointers = false;
	match->score = match->rival_count = 0;
	match->only_pointer = match->rivals_in = NULL;
}

static bool find_in_scalar(const struct member_query *query, struct type *type, struct spot spot,
			   struct member_match *match)
{
	if (spot.stride || (uint64_t)spot.offset >= type->bytes)
		return false;
	start_match(match, type, spot);
	match->is_exact = match->at_start && query->bytes == type->bytes;
	match->score = 1 + match->at_start * SCORE_AT_START + match->is_exact * SCORE_WIDTH;
	if (query->is_vector == (type->kind == TYPE_FLOAT))
		match->score += SCORE_REGISTER_KIND;
	if (query->value_type && type_same(query->value_type, type))
		match->score += SCORE_VALUE_TYPE;
	if (match->at_start && type_pointee(type))
		match->only_pointer = type;
	return true;
}

static bool find_in_array(struct search *search, struct type *type, struct spot spot,
			  struct member_match *match)
{
	struct type *element = type->target;
	struct spot inside = { .depth = spot.depth + 1, .stride = spot.stride };

	if (!element->bytes)
		return false;
	inside.offset = floor_remainder(spot.offset, element->bytes);
	if (spot.stride % element->bytes == 0) {
		inside.stride = 0;
	} else if (type_is_scalar(element)) {
		inside.stride = 0;
		inside.offset = 0;
	}
	if (!find_in(search, element, inside, match))
		return false;
	match->path.steps[spot.depth] = NULL;
	if (spot.stride == element->bytes) {
		match->score += SCORE_STRIDE;
		match->steps_fit = true;
	}
	return true;
}

static bool find_in_bit_field(const struct member_query *query, const struct member *member,
			      struct spot spot, struct member_match *match)
{
	int64_t first = member->bit_offset - spot.offset * 8, end = first + member->bit_count;
	int64_t width = query->bytes && query->bytes < 8 ? query->bytes * 8 : 64;
	uint64_t bits;

	if (spot.stride || end <= 0 || first >= width)
		return false;
	bits = (end < 64 ? (1ULL << end) - 1 : ~0ULL) & (~0ULL << (first > 0 ? first : 0));
	if (query->bit_mask && !(query->bit_mask & bits))
		return false;
	start_match(match, member->type, spot);
	match->at_start = match->is_exact = true;
	match->score = SCORE_AT_START;
	return true;
}

static bool find_in_member(struct search *search, struct type *record, const struct member *member,
			   struct spot spot, struct member_match *match)
{
	struct spot inside = { spot.offset - (int64_t)member->offset, spot.stride, spot.depth + 1,
			       spot.is_last && member == record->members.items +
								 record->members.count - 1 };
	bool found = false;

	if (member->bit_count)
		found = inside.offset > -8 && inside.offset < BIT_FIELD_MAX_BYTES &&
			find_in_bit_field(search->query, member, inside, match);
	else if (inside.offset >= 0 &&
		 ((uint64_t)inside.offset < member_extent(record, member, spot.offset) ||
		  (inside.is_last && type_is_open_ended(member->type))))
		found = find_in(search, member->type, inside, match);
	if (!found)
		return false;
	match->path.steps[spot.depth] = member;
	match->offset += member->offset;
	return true;
}

const char *member_match_word(const struct member_match *match, bool outermost)
{
	for (int i = 0; i < match->path.count; i++) {
		const struct member *step =
			match->path.steps[outermost ? i : match->path.count - 1 - i];

		if (step && step->name)
			return step->name;
	}
	return NULL;
}

static const char *leaf_name(const struct member_match *match)
{
	return member_match_word(match, false) ?: "";
}

static void merge_pointers(struct member_match *best, const struct member_match *other)
{
	best->has_many_pointers |=
		other->has_many_pointers || (best->only_pointer && other->only_pointer &&
					     !type_same(best->only_pointer, other->only_pointer));
	best->only_pointer = best->has_many_pointers ? NULL
						     : best->only_pointer ?: other->only_pointer;
}

/* The first step with a name, from `depth` on: anonymous members do not show in a path. */
static int named_step(const struct member_match *match, int depth)
{
	while (depth + 1 < match->path.count && match->path.steps[depth] &&
	       !match->path.steps[depth]->name)
		depth++;
	return depth;
}

static void add_rival(struct member_match *best, const struct member_match *other,
		      struct type *record, int depth)
{
	bool same_type = best->leaf && other->leaf && type_same(best->leaf, other->leaf);

	merge_pointers(best, other);
	best->rivals_in = record;
	if (!same_type)
		best->leaf = NULL;
	/* Alternatives that share a header mean one field. The variants of an enum share none. */
	if (record->language != LANGUAGE_RUST && strcmp(leaf_name(best), leaf_name(other)) == 0 &&
	    best->path.count > depth + 1)
		return;
	best->path.count = named_step(best, depth) + 1;
	/* An array in one of them has folded the offset into its first element. */
	if (other->offset > best->offset)
		best->offset = other->offset;
	if (best->rival_count < MATCH_MAX_RIVALS)
		best->rivals[best->rival_count] = other->path.steps[named_step(other, depth)];
	best->rival_count++;
}

static bool find_in_record(struct search *search, struct type *type, struct spot spot,
			   struct member_match *match)
{
	const member_list near = type_members_near(type, spot.offset);
	struct member_match other;
	bool found = false;

	vec_each(member, &near) {
		if (++search->steps > SEARCH_MAX_STEPS)
			return false;
		if (!find_in_member(search, type, member, spot, found ? &other : match))
			continue;
		/* A wide copy of a Rust enum says nothing of its variant. */
		if (found && member->overlaps && type->language == LANGUAGE_RUST &&
		    search->query->bytes > 8)
			other.score = match->score = match->score ?: 1;
		if (found && other.score > match->score)
			*match = other;
		else if (found && other.score == match->score && other.score)
			add_rival(match, &other, type, spot.depth);
		found = true;
	}
	if (found || spot.stride || (!type->is_declaration && (uint64_t)spot.offset >= type->bytes))
		return found;
	start_match(match, NULL, spot);
	return true;
}

static bool find_in(struct search *search, struct type *type, struct spot spot,
		    struct member_match *match)
{
	if (spot.depth >= TYPE_MAX_DEPTH)
		return false;
	type = type_definition(type);
	if (type->kind == TYPE_RECORD)
		return find_in_record(search, type, spot, match);
	if (type->kind == TYPE_ARRAY)
		return find_in_array(search, type, spot, match);
	return type_is_scalar(type) && find_in_scalar(search->query, type, spot, match);
}

static bool find_at(struct search *search, struct type *type, int64_t offset,
		    struct member_match *match)
{
	struct spot spot = { .offset = offset, .stride = search->query->stride, .is_last = true };

	if (type->kind != TYPE_ARRAY && offset < 0)
		return false;
	return find_in(search, type, spot, match);
}

/* For an index far from zero, as in a[c - 'a']: the one array that has elements of that size. */
static bool find_by_stride(struct search *search, struct type *type, struct member_match *match)
{
	const struct member_query *query = search->query;
	const struct member *only = NULL;

	if (type->kind != TYPE_RECORD || query->stride == 1)
		return false;
	vec_each(member, type_members(type)) {
		if (member->type->kind != TYPE_ARRAY ||
		    member->type->target->bytes != query->stride)
			continue;
		if (only)
			return false;
		only = member;
	}
	return only && find_at(search, type,
			       (int64_t)only->offset +
				       floor_remainder(query->offset - (int64_t)only->offset,
						       query->stride),
			       match);
}

bool member_find(struct type *type, const struct member_query *query, struct member_match *match)
{
	struct search search = { .query = query };
	int64_t step = query->descends ? -(int64_t)query->stride : query->stride;
	bool found = find_at(&search, type, query->offset, match);
	struct member_match next;

	if (!query->stride || type->kind == TYPE_ARRAY)
		return found;
	/* a[i - 1] is computed from just before the array, which may be the end of another. */
	if (find_at(&search, type, query->offset + step, &next) &&
	    (next.steps_fit || query->is_vector) && (!found || next.score >= match->score)) {
		*match = next;
		return true;
	}
	return found || (find_at(&search, type, query->offset - step, match) && match->steps_fit) ||
	       find_by_stride(&search, type, match);
}

static void append(char **text, const char *separator, const char *more)
{
	scoped_free char *shorter = *text;

	*text = shorter ? str_format("%s%s%.200s", shorter, separator, more)
			: str_format("%.200s", more);
}

char *member_match_name(const struct member_match *match)
{
	int count = match->path.count;
	char *name = NULL;

	/* A union with a name stands for its alternatives. */
	bool union_is_named = match->rival_count && count > 1 && match->path.steps[count - 1] &&
			      match->path.steps[count - 1]->overlaps &&
			      (!match->path.steps[count - 2] || match->path.steps[count - 2]->name);

	for (int i = 0; i < count - union_is_named; i++) {
		const struct member *step = match->path.steps[i];

		if (!step && name)
			append(&name, "", "[]");
		else if (step && step->name)
			append(&name, ".", step->name);
	}
	for (int i = 0; !union_is_named && i < match->rival_count && i <= MATCH_MAX_RIVALS; i++) {
		const struct member *rival = i < MATCH_MAX_RIVALS ? match->rivals[i] : NULL;

		append(&name, "|", rival && rival->name ? rival->name : "...");
	}
	return name;
}
