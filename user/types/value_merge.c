/* Reconciles two accounts of one value: those of two paths, or what is known and a claim. */
#include "types/members.h"
#include "types/steps.h"

enum {
	NULL_LIKE_MAX = 4096 /* NULL, small markers and error numbers */
};

static struct value join_numbers(const struct value *a, const struct value *b, uint32_t origin)
{
	int64_t distance = (int64_t)((uint64_t)b->number - (uint64_t)a->number);
	uint32_t step = common_step(common_step(a->stride, b->stride), magnitude(distance));
	struct value joined = { .base = a->base, .number = a->number };

	if (a->base != b->base || (a->base && a->origin != b->origin))
		return value_unknown(origin);
	if (a->base || (a->scale && a->origin == b->origin && a->scale == b->scale && !step)) {
		joined.origin = a->origin;
		joined.scale = a->scale;
		joined.stride = step;
	} else {
		step = common_step(common_step(step_of(a), step_of(b)), magnitude(distance));
		joined = unknown_multiple(step, step == 1 ? 0 : a->number, origin);
	}
	joined.flags = (a->flags | b->flags) & VALUE_DESCENDS;
	if (distance < 0 && step > 1 && magnitude(distance) == step)
		joined.flags |= VALUE_DESCENDS;
	return joined;
}

/* It takes the type that the other path gives. */
static bool is_null_like(const struct value *value)
{
	return (value_is_constant(value) && magnitude(value->number) < NULL_LIKE_MAX) ||
	       (value->flags & VALUE_FRESH);
}

static bool walks_inner_array(const struct value *value, uint64_t distance)
{
	struct member_query query = { .offset = value->offset, .stride = common_step(distance, 0) };
	struct member_match match;

	return member_find(value->pointee, &query, &match);
}

/* An element's offset may have run into a neighbour. */
static int64_t offset_in_pointee(const struct value *value)
{
	uint64_t bytes = value->pointee->bytes;

	return bytes && (value->flags & VALUE_INDEXED) ? floor_remainder(value->offset, bytes)
						       : value->offset;
}

static void join_pointees(struct value *joined, const struct value *a, const struct value *b)
{
	bool alike = type_same(a->pointee, b->pointee);
	uint64_t distance = magnitude(b->offset - a->offset);
	struct type *part = NULL;

	value_copy_pointee(joined, a);
	joined->flags |= b->flags & (VALUE_INDEXED | VALUE_TENTATIVE | VALUE_DESCENDS);
	if (!alike ||
	    (distance && distance % (a->pointee->bytes ?: 1) && !walks_inner_array(a, distance)))
		part = type_common_part(a->pointee, offset_in_pointee(a), b->pointee,
					offset_in_pointee(b));
	if (part || !alike) {
		joined->pointee = part;
		joined->offset = joined->inner_stride = 0;
		joined->flags &= ~VALUE_INDEXED;
		value_index_pointee(joined, common_step(a->inner_stride, b->inner_stride));
	} else {
		value_index_pointee(joined, b->inner_stride);
		value_index_pointee(joined, common_step(distance, 0));
		if (b->offset < a->offset && !a->inner_stride)
			joined->flags |= VALUE_DESCENDS;
	}
	if (joined->pointee)
		return;
	if (type_is_prefix(a->pointee, b->pointee) || type_is_prefix(b->pointee, a->pointee)) {
		if (a->offset == b->offset && !a->inner_stride && !b->inner_stride)
			value_copy_pointee(joined, a->pointee->bytes < b->pointee->bytes ? a : b);
	}
	if (!joined->pointee)
		joined->miss = TYPE_MISS_PATHS_DISAGREE;
}

struct value value_join(const struct value *a, const struct value *b, uint32_t origin)
{
	struct value joined = join_numbers(a, b, origin);
	const struct value *typed = is_null_like(a) && !a->pointee ? b : is_null_like(b) ? a : NULL;

	joined.flags |= a->flags & b->flags & (VALUE_INTEGER | VALUE_FRESH);
	if (typed && typed->pointee) {
		value_copy_pointee(&joined, typed);
	} else if (a->pointee && b->pointee) {
		join_pointees(&joined, a, b);
	} else {
		joined.miss = a->miss ?: b->miss;
		if (a->pointee || b->pointee)
			joined.miss = joined.miss ?: TYPE_MISS_PATHS_DISAGREE;
	}
	if ((a->flags | b->flags) & VALUE_DIFFERENCE) {
		joined.flags |= VALUE_DIFFERENCE;
		joined.declared = a->flags & VALUE_DIFFERENCE ? a->declared : b->declared;
	} else if (typed) {
		joined.declared = typed->declared;
	} else if (a->declared && b->declared && type_same(a->declared, b->declared)) {
		joined.declared = a->declared;
	}
	/* A union stands for a pointer only at a known distance from it. */
	if (joined.declared && joined.declared->kind == TYPE_RECORD &&
	    (a->number || b->number || a->stride || b->stride) &&
	    !(joined.flags & VALUE_DIFFERENCE))
		joined.declared = NULL;
	joined.via = typed ? typed->via : a->via == b->via ? a->via : 0;
	joined.source = a->source == b->source ? a->source : 0;
	if (!typed && a->variable != b->variable)
		joined.variable = NULL;
	else
		joined.variable = (typed ?: a)->variable;
	return joined;
}

/* Whether what is known already says all that the claim does, and more. */
static bool knows_better(const struct value *value, struct type *pointee, int64_t addend)
{
	int64_t start = offset_in_pointee(value) + addend;
	bool is_exact = !value->inner_stride;

	if (type_same(value->pointee, pointee))
		return false;
	if (type_holds(value->pointee, start, pointee))
		return is_exact || type_is_scalar(pointee) ||
		       value->inner_stride % (pointee->bytes ?: 1) == 0;
	if (!is_exact || (value->flags & VALUE_TENTATIVE))
		return false;
	/* Bytes may alias anything. */
	if (type_is_byte(pointee) && value->pointee->kind == TYPE_RECORD)
		return (uint64_t)start < value->pointee->bytes;
	return !start && type_is_prefix(pointee, value->pointee);
}

static bool yields_to(const struct value *value, struct type *pointee, const struct claim *claim)
{
	if (!value->pointee)
		return true;
	/* The start of a table's control bytes is also the end of its buckets, and is cast to both.
	 */
	if (type_buckets(value->pointee))
		return value->inner_stride && pointee->bytes &&
		       type_same(type_buckets(value->pointee), pointee) &&
		       value->inner_stride % pointee->bytes == 0;
	if (!claim->is_weak)
		return !knows_better(value, pointee, claim->addend);
	if (pointee->kind != TYPE_RECORD || type_same(value->pointee, pointee))
		return false;
	/* A weak claim may still reveal the struct around what is known. */
	return !value->inner_stride &&
	       (type_is_byte(value->pointee) ||
		type_holds(pointee, -claim->addend - value->offset, value->pointee));
}

void value_claim(struct value *value, const struct claim *claim)
{
	struct type *pointee = type_pointee(claim->type);
	bool is_element;

	if (!claim->addend && (!claim->is_weak || !value->declared) &&
	    (pointee || !type_pointee(value->declared) || !value->pointee)) {
		value->declared = claim->type;
		value->flags &= ~VALUE_DIFFERENCE;
		value->variable = value->variable ?: claim->variable;
	}
	if (!pointee) {
		if (!value->pointee && claim->type->kind == TYPE_POINTER)
			value->miss = TYPE_MISS_VOID_POINTER;
		return;
	}
	pointee = type_element(pointee);
	if (type_is_empty(pointee) || !yields_to(value, pointee, claim))
		return;
	is_element = value->pointee && type_same(value->pointee, pointee);
	if (!is_element || !value->variable || value->evidence != EVIDENCE_VARIABLE)
		value->variable = claim->variable ?: value->variable;
	is_element =
		is_element && ((value->flags & VALUE_INDEXED) || value->offset + claim->addend);
	value->pointee = pointee;
	value->offset = -claim->addend;
	value->inner_stride = 0;
	value->flags =
		(is_element ? VALUE_INDEXED : 0) | (claim->is_tentative ? VALUE_TENTATIVE : 0);
	value->miss = TYPE_MISS_NONE;
	value->evidence = claim->evidence;
	value->evidence_insn = claim->insn;
}
