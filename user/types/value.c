#include "types/value.h"

#include "types/nesting.h"
#include "types/steps.h"

enum {
	TAG_MASK = 15,	   /* the low bits of a pointer that may hold a tag */
	ADDRESS_BITS = 47, /* and the bits above these */
};

static void drop_pointee(struct value *value)
{
	value->pointee = NULL;
	value->offset = value->inner_stride = 0;
	value->flags &= ~(VALUE_INDEXED | VALUE_TENTATIVE);
}

void value_copy_pointee(struct value *to, const struct value *from)
{
	const int pointee_flags = VALUE_INDEXED | VALUE_TENTATIVE | VALUE_DESCENDS;

	to->pointee = from->pointee;
	to->offset = from->offset;
	to->inner_stride = from->inner_stride;
	to->flags = (to->flags & ~(pointee_flags | VALUE_INTEGER | VALUE_FRESH)) |
		    (from->flags & pointee_flags);
	to->miss = from->miss;
	to->evidence = from->evidence;
	to->evidence_insn = from->evidence_insn;
	to->variable = from->variable;
}

/* A pointer keeps its own type while it moves by whole elements. */
static void move_declared(struct value *value, uint64_t distance)
{
	const struct type *pointee = type_pointee(value->declared);

	if (pointee && (!pointee->bytes || distance % pointee->bytes) &&
	    !(value->flags & VALUE_DIFFERENCE))
		value->declared = NULL;
}

void value_add_constant(struct value *value, int64_t number)
{
	if (!number)
		return;
	value->number = wrapping_add(value->number, number);
	value->flags &= ~VALUE_SEGMENT;
	value->source = 0;
	if (value->pointee)
		value->offset += number == (int32_t)number ? number : 0;
	if (number != (int32_t)number)
		drop_pointee(value);
	move_declared(value, magnitude(number));
}

void value_index_pointee(struct value *value, uint32_t stride)
{
	struct type *pointee;

	if (!value->pointee || !stride)
		return;
	pointee = value->pointee = type_definition(value->pointee);
	if (pointee->bytes && stride % pointee->bytes == 0 && !type_is_open_ended(pointee) &&
	    !type_buckets(pointee))
		value->flags |= VALUE_INDEXED;
	else
		value->inner_stride = common_step(value->inner_stride, stride);
}

void value_add_stride(struct value *value, uint32_t stride)
{
	value->stride = common_step(value->stride, stride);
	value->source = 0;
	value_index_pointee(value, stride);
	move_declared(value, stride);
}

void value_point_into(struct value *value, struct type *type, int64_t offset)
{
	drop_pointee(value);
	value->pointee = type_element(type);
	value->offset = offset;
	value->flags |= type->kind == TYPE_ARRAY ? VALUE_INDEXED : 0;
	value->miss = TYPE_MISS_NONE;
	value->evidence = EVIDENCE_ADDRESS;
	if (type->kind == TYPE_ARRAY)
		value_index_pointee(value, value->stride);
	else
		value->inner_stride = value->stride;
}

struct value value_as_integer(const struct value *value)
{
	struct value integer = { .number = value->number, .flags = VALUE_INTEGER };

	if (value->base) {
		integer.stride = 1;
		return integer;
	}
	integer.origin = value->origin;
	integer.scale = value->scale;
	integer.stride = value->stride;
	integer.flags |= value->flags & VALUE_DESCENDS;
	if (value->declared && value->declared->kind != TYPE_POINTER &&
	    !(value->flags & VALUE_DIFFERENCE))
		integer.declared = value->declared;
	return integer;
}

/* How likely it is to be the pointer in a sum. */
static int pointer_rank(const struct value *value)
{
	if (value->flags & VALUE_DIFFERENCE)
		return 0;
	if (value->base)
		return 4;
	if (value->pointee)
		return value->flags & VALUE_TENTATIVE ? 3 : 4;
	if (value->declared && value->declared->kind == TYPE_POINTER)
		return 3;
	if (value->scale != 1 || (value->flags & VALUE_INTEGER))
		return 0;
	return value->declared ? 1 : 2;
}

static struct value add_integers(const struct value *a, const struct value *b, uint32_t origin)
{
	int64_t number = wrapping_add(a->number, b->number), scale = (int64_t)a->scale + b->scale;
	struct value sum = unknown_multiple(common_step(step_of(a), step_of(b)), number, origin);

	if (a->origin && a->origin == b->origin && magnitude(scale) < STRIDE_MAX) {
		sum.origin = scale ? a->origin : 0;
		sum.scale = (int32_t)scale;
		sum.stride = common_step(a->stride, b->stride);
		/* Both are multiples of one index, as in x + x * 8. */
		if (a->scale && a->stride * magnitude(b->scale) == b->stride * magnitude(a->scale))
			sum.stride =
				common_step(a->stride * magnitude(scale) / magnitude(a->scale), 0);
	}
	sum.flags = a->flags & b->flags & VALUE_INTEGER;
	sum.miss = a->miss ?: b->miss;
	if (a->declared == b->declared && a->declared && a->declared->kind == TYPE_INTEGER &&
	    !((a->flags | b->flags) & VALUE_DIFFERENCE))
		sum.declared = a->declared;
	return sum;
}

static struct value add_index(const struct value *pointer, const struct value *index,
			      uint32_t origin)
{
	struct value sum = *pointer;

	/* Loops reach one array through its distance from another. */
	if ((index->flags & VALUE_DIFFERENCE) && pointer->pointee &&
	    type_same(pointer->pointee, index->declared)) {
		sum = value_unknown(origin);
		sum.miss = TYPE_MISS_UNKNOWN_OFFSET;
		return sum;
	}
	value_add_constant(&sum, index->number);
	value_add_stride(&sum, step_of(index));
	if (index->scale < 0 || (index->flags & VALUE_DESCENDS))
		sum.flags |= VALUE_DESCENDS;
	return sum;
}

static bool is_bare_segment(const struct value *value)
{
	return value->flags & VALUE_SEGMENT;
}

/* Moving a pointer to this thread's or this CPU's copy does not change what it points to. */
static struct value add_to_segment(const struct value *segment, const struct value *value,
				   uint32_t origin)
{
	struct value sum = *segment;

	if (value->base != BASE_IMAGE && (value->pointee || pointer_rank(value) >= 2))
		return *value;
	sum.flags &= ~VALUE_SEGMENT;
	return add_index(&sum, value, origin);
}

struct value value_add(const struct value *a, const struct value *b, uint32_t origin)
{
	int a_rank = pointer_rank(a), b_rank = pointer_rank(b);

	if (is_bare_segment(a))
		return add_to_segment(a, b, origin);
	if (is_bare_segment(b))
		return add_to_segment(b, a, origin);
	if (value_is_constant(b) && !b->pointee)
		return add_index(a, b, origin);
	if (value_is_constant(a) && !a->pointee)
		return add_index(b, a, origin);
	if (a->origin && a->origin == b->origin && !a->base && !b->base)
		return add_integers(a, b, origin);
	if (a_rank == b_rank)
		return a_rank < 3 ? add_integers(a, b, origin) : value_unknown(origin);
	return a_rank > b_rank ? add_index(a, b, origin) : add_index(b, a, origin);
}

static struct value pointer_difference(const struct value *a, const struct value *b,
				       uint32_t origin)
{
	struct value difference = unknown_multiple(1, 0, origin);
	bool alike = a->pointee && b->pointee && type_same(a->pointee, b->pointee);

	difference.flags = VALUE_INTEGER;
	if (alike && !a->inner_stride && !b->inner_stride && a->pointee->bytes) {
		difference.scale = (int32_t)common_step(a->pointee->bytes, 0);
		difference.number = a->offset - b->offset;
	} else if (!alike && b->pointee && !type_is_byte(b->pointee)) {
		difference.flags |= VALUE_DIFFERENCE;
		difference.declared = b->pointee;
	}
	return difference;
}

struct value value_subtract(const struct value *a, const struct value *b, uint32_t origin)
{
	struct value negated;

	if (pointer_rank(b) >= 3)
		return pointer_difference(a, b, origin);
	negated = value_multiply(b, -1, origin);
	return value_add(a, &negated, origin);
}

struct value value_multiply(const struct value *value, int64_t factor, uint32_t origin)
{
	struct value product = value_as_integer(value);

	if (factor == 1)
		return *value;
	if (magnitude(factor) >= STRIDE_MAX || magnitude(product.scale * factor) >= STRIDE_MAX ||
	    product.stride * magnitude(factor) >= STRIDE_MAX)
		return (struct value){ .origin = origin, .scale = 1, .flags = VALUE_INTEGER };
	product.number = (int64_t)((uint64_t)product.number * (uint64_t)factor);
	product.scale = (int32_t)(product.scale * factor);
	product.origin = product.scale ? product.origin : 0;
	product.stride *= magnitude(factor);
	product.declared = NULL;
	if (factor < 0 && product.stride)
		product.flags ^= VALUE_DESCENDS;
	return product;
}

struct value value_mask(const struct value *value, int64_t mask, uint32_t origin)
{
	const uint64_t address_bits = ((1ULL << ADDRESS_BITS) - 1) & ~(uint64_t)TAG_MASK;
	uint64_t lowest = mask & -(uint64_t)mask;
	struct value masked;

	if (value_is_constant(value))
		return value_constant(value->number & mask);
	if (value->base == BASE_FRAME && mask < 0)
		return (struct value){ .base = BASE_FRAME, .origin = origin };
	if ((mask & address_bits) == address_bits && pointer_rank(value) >= 2 && !value->base) {
		masked = *value;
		masked.origin = origin;
		masked.scale = 1;
		masked.number = masked.stride = masked.source = 0;
		masked.offset &= masked.offset > 0 ? mask : -1;
		return masked;
	}
	if (step_of(value) % (lowest ?: 1) == 0 && !(value->number & ~mask) && mask < 0 &&
	    (uint64_t)mask == -lowest)
		return value_as_integer(value);
	/* Aligning a pointer gives a pointer, though to what we no longer know. */
	if (mask < 0 && pointer_rank(value) >= 3)
		return value_unknown(origin);
	masked = unknown_multiple(lowest < STRIDE_MAX ? lowest : 1, 0, origin);
	masked.flags = mask < 0 ? 0 : VALUE_INTEGER;
	return masked;
}
