/*
 * Where a recipe is not enough: at a join, and where an address must be rebuilt. User space turns
 * the ways into the sampled instruction into a script of a few actions. These give each way's
 * address, and test whether the registers and flags are as it would have left them.
 */
#pragma once

#include <linux/types.h>

/* The condition flags, alike on every architecture. */
enum condition_flag {
	FLAG_ZERO = 1 << 0,
	FLAG_SIGN = 1 << 1,
	FLAG_BORROW = 1 << 2,
	FLAG_OVERFLOW = 1 << 3,
	FLAG_PARITY = 1 << 4,
	FLAGS_TESTED = FLAG_ZERO | FLAG_SIGN | FLAG_BORROW | FLAG_OVERFLOW,
};

/* A condition is a set of the 16 values of FLAGS_TESTED, a bit each. */
enum {
	WHEN_ZERO = 0xaaaa,
	WHEN_SIGN = 0xcccc,
	WHEN_BORROW = 0xf0f0,
	WHEN_OVERFLOW = 0xff00,
	WHEN_LESS = WHEN_SIGN ^ WHEN_OVERFLOW,
	ALWAYS = 0xffff,
};

struct condition_flags {
	__u8 values, known; /* enum condition_flag */
};

/* Actions work on one value, and their operand is a register plus a number. */
enum action_op {
	ACTION_END,
	ACTION_HIGH, /* adds its number, times 65536, to that of the next action */
	ACTION_SET,  /* keeps the old value for ACTION_KEPT */
	ACTION_ADD,
	ACTION_SUB,
	ACTION_MUL,
	ACTION_AND,
	ACTION_OR,
	ACTION_XOR,
	ACTION_SHIFT_LEFT,
	ACTION_SHIFT_RIGHT,
	ACTION_SHIFT_SIGNED,
	ACTION_LOAD,  /* from the value plus the operand */
	ACTION_FIELD, /* adds a displacement to a base, which may be an object */
	/* Begins a way, whose address is the value. `source` has its op and its enum way_flag. */
	ACTION_WAY,
	ACTION_LINK, /* the operand is the way's sample.link */
	/* The rest test the way. */
	ACTION_HOLDS,  /* the memory at the value holds the operand */
	ACTION_PROVES, /* likewise, and the way has no address unless it does */
	ACTION_EQUAL,
	ACTION_FLAGS_MEET, /* the condition in the number */
	ACTION_COMPARE,	   /* works out the flags of the value less the operand, for these two: */
	ACTION_COMPARED_MEETS,	/* as ACTION_FLAGS_MEET */
	ACTION_COMPARED_AGREES, /* with the real flags, in those that the number has */
	ACTION_OP_BITS = 5,
};

/* The part of a value that an action leaves, or that it tests. */
enum action_width {
	WIDTH_64,
	WIDTH_8,
	WIDTH_16,
	WIDTH_32,
	WIDTH_SIGNED,
};

enum way_flag {
	WAY_OP_MASK = 7, /* enum access_op. OP_UNKNOWN is a way from code that we do not see */
	WAY_ESTIMATED = 1 << 3,
	WAY_UPDATES = 1 << 4,
	WAY_LOST = 1 << 5,	  /* it has no address */
	WAY_UNSUPPORTED = 1 << 6, /* and that is why */
	WAY_RARE = 1 << 7,	  /* too seldom the cause to be called likely */
};

enum {
	ACTION_KEPT =
		0xff, /* as a source: the kept value goes first, and the value is the operand */
	ACTIONS_IN_PART = 5,
	SCRIPT_PARTS = 8,
	KEPT_VALUES = 32,
};

struct action {
	__u8 code;   /* enum action_op, and above it enum action_width */
	__u8 source; /* enum recipe_register */
	__s16 number;
};

static inline __u32 action_op(struct action action)
{
	return action.code & ((1 << ACTION_OP_BITS) - 1);
}

static inline __u32 action_bytes(struct action action)
{
	return 0x04020108 >> (action.code >> ACTION_OP_BITS & 3) * 8 & 15;
}

/*
 * A script rests on more code than a window, so it is filed under more: these bytes, less those
 * outside the IP's page, and the IP's place in that page.
 */
enum {
	SURROUNDINGS_BEFORE = 192,
	SURROUNDINGS_AFTER = 64,
};

struct surroundings {
	__u64 words[(SURROUNDINGS_BEFORE + SURROUNDINGS_AFTER) / 8];
};

/* Of the first part. Those of the others follow from it. */
static inline __u64 script_key_of(const struct surroundings *code, __u64 offset_in_page)
{
	__u64 hash = offset_in_page;

	for (unsigned int i = 0; i < sizeof(code->words) / sizeof(code->words[0]); i++) {
		hash = (hash ^ code->words[i]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 29;
	}
	return hash | 1ULL << 63;
}

static inline __u64 script_part_key(__u64 key, __u32 part)
{
	return (key + part * 0x9e3779b97f4a7c15ULL) | 1ULL << 63;
}
