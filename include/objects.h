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
	__u8 unused[3];
};
_Static_assert(sizeof(struct object_rule) == 80, "shared layout");

/* What a header said. All zero for no object. */
struct class_key {
	__u64 address;
	__u32 stamp;
	__u32 is_static; /* the object holds that class's static fields */
};

static inline __u32 class_stamp(__u64 word)
{
	return word ^ word >> 32;
}
