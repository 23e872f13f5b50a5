/* The rules by which a frame leads to its caller's, and the tables in which BPF finds them. */
#pragma once

#include "records.h"

enum unwind_kind {
	UNWIND_UNKNOWN, /* a rule that we cannot follow, or a file that we cannot read */
	UNWIND_ROOT,	/* the start of a program or thread */
	/* The canonical frame address, the caller's stack pointer, is that register + cfa_offset.
	 */
	UNWIND_FROM_SP,
	UNWIND_FROM_FP,
	UNWIND_CHAIN, /* code with no rule: trust the frame pointer */
	/* The kernel saved the registers, at these offsets from the stack pointer. */
	UNWIND_SIGNAL,
	/*
	 * A frame starts with the caller's stack pointer, and callers are always in one. These and
	 * return_offset speak of an interrupted function, which may have none of its own.
	 */
	UNWIND_BACK_CHAIN,
	UNWIND_CALLERS_FRAME,
};

enum {
	UNWIND_STRETCH_BYTES = 256,
	UNWIND_WAYS = 8,
	UNWIND_SETS = 1 << 13,
	CODE_SLOTS = 1 << 10,
	CODE_SLOT_MAPPINGS = 32,
	STACK_PAGE_BYTES = 4096,
	MOST_COPIED_BYTES = 64 << 10,
};

struct unwind_rule {
	__s32 cfa_offset;
	/* Where the frame keeps them, from the CFA. 0 while they are in their registers. */
	__s32 return_offset, fp_offset;
	__u8 kind;
	__u8 needs_exact_sp; /* which a step along the chain does not give on its architecture */
	__u8 first, last;    /* the bytes that it holds for, in an aligned stretch of its file */
};

/*
 * Rules are filed by *place*: an offset in a file, plus a hash of that file's identity. So all
 * processes share them. The loader writes both tables as mapped memory, and `check` is the key XOR
 * the other words, so a half-written entry matches nothing.
 */
struct unwind_entry {
	__u64 check;
	union {
		struct unwind_rule rule;
		__u64 words[2];
	};
};

struct unwind_set {
	struct unwind_entry ways[UNWIND_WAYS];
};

static inline __u32 unwind_set_index(__u64 place)
{
	return place / UNWIND_STRETCH_BYTES % UNWIND_SETS;
}

static inline __u64 unwind_entry_check(const struct unwind_entry *entry, __u64 place)
{
	return place / UNWIND_STRETCH_BYTES ^ entry->words[0] ^ entry->words[1];
}

static inline int unwind_entry_holds(const struct unwind_entry *entry, __u64 place)
{
	__u8 byte = place % UNWIND_STRETCH_BYTES;

	return entry->check == unwind_entry_check(entry, place) && byte >= entry->rule.first &&
	       byte <= entry->rule.last;
}

/* A mapping of code that one of its process's stacks has led through. */
struct mapped_code {
	__u64 check;
	__u64 start, bytes;
	__u64 bias; /* place minus address; 0 for JIT code */
};

/* Indexed by pid % CODE_SLOTS. Processes may share one. */
struct code_slot {
	struct mapped_code mappings[CODE_SLOT_MAPPINGS];
};

/* The `owner` of the walks that may use it. */
static inline __u64 mapped_code_owner(const struct mapped_code *code)
{
	return code->check ^ code->start ^ code->bytes ^ code->bias;
}

/* For struct stack's checks, which add these up. */
static inline __u32 bias_check(__u64 bias)
{
	return bias * 0x9e3779b97f4a7c15ULL >> 32;
}

enum walk_state {
	WALK_GOES_ON,
	WALK_LACKS_RULE, /* or the mapping; only the loader can go on */
	WALK_ENDED,
	WALK_CUT,
};

/* What is to be done with a frame's address, once it has proved to be code. */
enum frame_role {
	FRAME_CALLER,  /* it joins the stack */
	FRAME_SAMPLED, /* it is the sample's IP */
	FRAME_NOTED,   /* nothing */
};

/* The frame that a walk has reached, and the stack so far. */
struct stack_walk {
	__u64 address; /* of a byte of its instruction: a return address less 1 */
	__u64 sp, fp;
	__u64 link;	    /* 0 unless the frame was interrupted */
	__u64 first_sp;	    /* of the process, where frames form a back chain */
	__u64 address_mask; /* takes off the signature of a return address */
	/* Changes with the process, at an exec, and with the amount of code that it has mapped. */
	__u64 owner;
	__u32 depth;
	__u8 role;	    /* enum frame_role */
	__u8 came_by_fp;    /* the last frame was found by its frame pointer */
	__u8 came_by_chain; /* and had no rule */
	__u8 unused;
	struct stack stack;
};

/* RING_STACK: a sample whose walk lacks a rule, with a copy of the rest of its stack. */
struct stack_miss {
	__u32 kind;
	__u32 copy_bytes;
	__u64 copy_start;
	struct ring_record record; /* a RING_MISS if it also lacks a recipe */
	struct stack_walk walk;
	__u8 copy[]; /* never saved. Zeros where a page was absent */
};
