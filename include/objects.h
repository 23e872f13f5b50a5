/*
 * How a sample finds the class of the object that it accessed. The header must be read at the
 * sample: a moment later a collector may have moved the object, or put another in its place.
 */
#pragma once

#include <linux/types.h>

#include "recipe.h"

/* Where the objects of one process have their classes. Its runtime's reader fills it in. */
struct object_rule {
	__u64 low, high; /* every object starts within these */
	/* With `has_narrow_pointers`, a register may hold (object - narrow_base) >> narrow_shift.
	 */
	__u64 narrow_base;
	/* A class lies at class_base + (header >> header_shift << class_shift), and is 8-aligned.
	 */
	__u64 class_base;
	/*
	 * Most words that are no header end here, and take no room in a map: with W for the word at
	 * class + check_offset, (W & check_mask) - check_low must be at most check_span.
	 */
	__u64 check_mask, check_low, check_span;
	/* An object of this class has the static fields of the class at its `mirror_offset`. */
	__u64 mirror_class;
	__s16 check_offset;
	/* Of a word that a class keeps for life, and a later one at its address has another of. */
	__s16 stamp_offset;
	__u16 mirror_offset;
	__u8 header_offset, header_bytes; /* 4 or 8 bytes */
	__u8 header_shift, class_shift;
	__u8 has_narrow_pointers, narrow_shift;
	__u8 pointer_tag; /* a register points this far into its object */
	/* Unless 0, the stamp's word is a pointer, and the 4 bytes this far behind it count too. */
	__u8 stamp_target_offset;
	/* Unless 0, every object has 2 bytes of zeros at this offset. */
	__u8 zeros_offset;
	__u8 unused;
};
_Static_assert(sizeof(struct object_rule) == 80, "shared layout");

/* What a header said. All zero for no object. */
struct class_key {
	__u64 address;
	__u32 stamp;
	__u32 is_static; /* the object holds that class's static fields */
};

static inline __u32 class_stamp(__u64 word, __u32 target)
{
	return word ^ word >> 32 ^ target;
}

enum {
	/* An index gives each element an offset of its own, so those from here on count as one. */
	OBJECT_INDEXED_BYTES = 256,
	OBJECT_OFFSET_FAR = 0x7fff,
	OBJECT_FRONT_BYTES = 64,
};

/* An accessed byte of an object, as it is counted. All zero for no object. */
struct object_place {
	__u64 class_address;
	__u32 stamp;
	__u16 is_static;
	__s16 offset;
};

struct object_rule_key {
	__u32 pid, instance;
};

/* An object that a register pointed to. The place has no offset yet. */
struct seen_object {
	__u64 start;
	struct object_place place;
};

/* The object that an access went through. `start` is 0 if there can be none. */
struct object_access {
	__u64 start;
	__s16 offset;
};

/* `loaded` is what an indirect recipe added to the address, or 0. */
static inline struct object_access object_access_of(const struct object_rule *rule,
						    const struct recipe_sum *sum,
						    const __u64 *registers, __u64 loaded,
						    __u64 address)
{
	__u64 base = sum->base, pointer = address - sum->displacement;

	if (base == RECIPE_REGISTER_IP || base == RECIPE_REGISTER_TLS)
		return (struct object_access){ 0 };
	base = base < RECIPE_REGISTER_IP ? untagged(registers[base]) : loaded;
	/* A narrow pointer is the index, and the heap's base the base. Else an index is an
	 * element's. */
	int is_indexed =
		base != pointer && !(rule->has_narrow_pointers && base == rule->narrow_base);
	__u64 start = (is_indexed ? base : pointer) - rule->pointer_tag;
	__s64 offset = address - start;

	if (is_indexed && offset >= OBJECT_INDEXED_BYTES)
		return (struct object_access){ start, OBJECT_OFFSET_FAR };
	if (offset < -OBJECT_FRONT_BYTES || offset >= OBJECT_OFFSET_FAR)
		return (struct object_access){ 0 };
	return (struct object_access){ start, offset };
}
