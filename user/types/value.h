/* What the analysis knows of the contents of a register or a stack slot. */
#pragma once

#include <string.h>

#include "debuginfo/type_graph.h"
#include "vocabulary.h"

enum value_base {
	BASE_NONE,
	BASE_IMAGE,  /* an address in the binary */
	BASE_FRAME,  /* a stack address, from the canonical frame address or the `origin` */
	BASE_THREAD, /* an offset in the binary's TLS segment */
	BASE_CPU,    /* a kernel address, moved to one CPU's copy of the per-CPU data */
};

enum value_flag {
	VALUE_INDEXED = 1 << 0,	   /* the pointee is an element of an array */
	VALUE_TENTATIVE = 1 << 1,  /* the pointee is trusted only inside its own bytes */
	VALUE_DESCENDS = 1 << 2,   /* the strides count downwards */
	VALUE_INTEGER = 1 << 3,	   /* it is surely no pointer */
	VALUE_DIFFERENCE = 1 << 4, /* an unlike pointer less a pointer to `declared` */
	VALUE_SEGMENT = 1 << 5,	   /* the thread pointer or a CPU's offset, with nothing added */
	VALUE_FRESH = 1 << 6,	   /* it points to memory just allocated, which has no type yet */
};

/* How a value came by its type. */
enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_VARIABLE,
	EVIDENCE_PARAMETER,
	EVIDENCE_LOAD,
	EVIDENCE_RESULT,
	EVIDENCE_USE, /* it was passed, stored or returned as that type */
	EVIDENCE_ADDRESS,
	EVIDENCE_COPY,	     /* a temporary holds a copy of it */
	EVIDENCE_ALLOCATION, /* only one of the function's arrays fits its uses */
	EVIDENCE_CONVENTION, /* a register or a call with a fixed meaning */
};

/*
 * A value is known in two ways, either of which may say nothing. As a number it is
 *     base + number + scale * (the unknown made at `origin`) + some multiple of stride.
 * As a pointer it leads `offset` bytes, plus some multiple of `inner_stride`, into a `pointee`.
 */
struct value {
	int64_t number, offset;
	struct type *pointee;
	struct type *declared; /* its own type, if it has one */
	uint32_t origin;
	int32_t scale;
	uint32_t stride, inner_stride;
	uint8_t base;  /* enum value_base */
	uint8_t flags; /* enum value_flag */
	uint8_t miss;  /* enum type_miss: why there is no pointee, if a reason stands out */

	uint8_t evidence; /* this, `via` and `variable` are for people only */
	uint32_t evidence_insn;
	uint32_t via; /* the field or global that held the pointer, in the flow's `holders` */
	/* The id of a value that points to the bytes that this is an unchanged copy of, or 0. */
	uint32_t source;
	const char *variable;
};
_Static_assert(sizeof(struct value) == 72, "values are compared as bytes: no padding");

/* Origin 0 is an unknown that equals no other. */
static inline struct value value_unknown(uint32_t origin)
{
	return (struct value){ .origin = origin, .scale = 1 };
}

static inline struct value value_unknown_integer(uint32_t origin)
{
	struct value value = value_unknown(origin);

	value.flags = VALUE_INTEGER;
	return value;
}

static inline struct value value_constant(int64_t number)
{
	return (struct value){ .number = number };
}

static inline bool value_equals(const struct value *a, const struct value *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool value_is_constant(const struct value *value)
{
	return !value->base && !value->scale && !value->stride;
}

/* Whether it is one known place in the stack frame. */
static inline bool value_is_slot(const struct value *value)
{
	return value->base == BASE_FRAME && !value->stride;
}

static inline int64_t wrapping_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* Arithmetic. `origin` names the result, where that is a new unknown. */
void value_add_constant(struct value *value, int64_t number);
/* Adds an unknown multiple of `stride`. */
void value_add_stride(struct value *value, uint32_t stride);
/* The same, for the pointee alone. */
void value_index_pointee(struct value *value, uint32_t stride);
struct value value_add(const struct value *a, const struct value *b, uint32_t origin);
struct value value_subtract(const struct value *a, const struct value *b, uint32_t origin);
struct value value_multiply(const struct value *value, int64_t factor, uint32_t origin);
struct value value_mask(const struct value *value, int64_t mask, uint32_t origin);
/* The number alone, as it is after a cut to fewer than 8 bytes. */
struct value value_as_integer(const struct value *value);

/* Programs that are not position-independent keep addresses in 4 bytes. */
static inline struct value value_cut(const struct value *value, unsigned int bytes)
{
	return bytes >= 8 || (bytes == 4 && value->base == BASE_IMAGE) ? *value
								       : value_as_integer(value);
}

/* What holds on both paths. An address must have been given its pointee beforehand. */
struct value value_join(const struct value *a, const struct value *b, uint32_t origin);

/* A claim that a value plus `addend` has a type. */
struct claim {
	struct type *type;
	int64_t addend;
	const char *variable;
	enum evidence evidence;
	uint32_t insn;
	bool is_weak; /* it yields to any other pointee */
	bool is_tentative;
};

/* Weighs a claim against what is known. The outermost type that agrees with it stays. */
void value_claim(struct value *value, const struct claim *claim);
/* Makes `to` point as `from` does. */
void value_copy_pointee(struct value *to, const struct value *from);
/* Makes an address point `offset` bytes into an object, whose arrays then take up its stride. */
void value_point_into(struct value *value, struct type *type, int64_t offset);
