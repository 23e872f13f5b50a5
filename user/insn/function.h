/* A decoded function and its control-flow graph. Its bytes are untrusted. */
#pragma once

#include "insn/isa.h"
#include "util/vec.h"

enum {
	FUNCTION_MAX_BYTES = 512 << 10, /* a larger one is decoded in slices: see outline.h */
	FUNCTION_MAX_TABLE_ENTRIES = 64 << 10,
};

/* Where code and jump tables come from. */
struct code_reader {
	const struct isa *isa; /* NULL for code that we cannot decode */
	/* Reads all `count` bytes at a virtual address: 0 or -errno. */
	int (*read)(void *context, uint64_t address, void *bytes, size_t count);
	/* Optional: whether this call never comes back, as one to abort() does not. */
	bool (*never_returns)(void *context, const struct insn *call);
	void *context;
	/* Optional: sees all the instructions, before any question about one. */
	void (*preview)(void *context, const struct insn *insns, size_t count);
};

struct code_range {
	uint64_t start, end;
};

static inline bool code_range_holds(struct code_range range, uint64_t address)
{
	return address - range.start < range.end - range.start;
}

/* A copy in address order, which the caller frees. */
struct code_range *code_ranges_sort(const struct code_range *ranges, size_t count);
/* 0 if one is empty, or they overlap. */
uint64_t code_ranges_bytes(const struct code_range *sorted, size_t count);

enum block_flag {
	BLOCK_ENTRY = 1 << 0,
	/* Nothing that we see leads here: an exception handler, or a case of an unread table. */
	BLOCK_ORPHAN = 1 << 1,
	BLOCK_PADDING = 1 << 2,	   /* never runs, and has no edges */
	BLOCK_FAR_TARGET = 1 << 3, /* code outside this slice leads here */
};

/* Instructions that run in a row. A call does not end one, unless it never returns. */
struct block {
	uint32_t first, count; /* in function.insns */
	uint32_t first_successor, successor_count;
	uint32_t first_predecessor, predecessor_count;
	uint32_t flags; /* enum block_flag */
};

/* Instructions and blocks are in address order, and indexes count from 0. */
struct function {
	const struct abi *abi;
	VEC(struct insn) insns;
	VEC(struct block) blocks;
	uint32_t *successors, *predecessors; /* block indexes, with no repeats for one block */
	uint32_t *insn_blocks;		     /* the block of each instruction */
	uint32_t entry_block;		     /* in a slice that lacks the entry, its first block */
	bool jumps_through_memory;
	bool is_excerpt; /* of code with no known bounds, so some jumps into it are not seen */
	uint64_t entry;
	uint64_t global_pointer; /* what abi->fixed.global holds throughout; 0 if it is not used */
	/* For a slice, the span of its function and the part that it speaks for. Else empty. */
	struct code_range whole, core;
	struct code_reader reader;
};

/*
 * Decodes the function that starts at ranges[0].start; further ranges are its cold parts. The
 * reader's context must outlive it. Returns 0, -E2BIG past FUNCTION_MAX_BYTES, -EINVAL for empty or
 * overlapping ranges, -ENOTSUP for the architecture, or the reader's error.
 */
int function_decode(const struct code_reader *reader, const struct code_range *ranges,
		    size_t range_count, struct function **function);
void function_destroy(struct function *function);

struct function_slice {
	uint64_t entry;
	struct code_range whole, core;
	/* Whether code outside the span of the slice leads to this instruction. */
	bool (*is_entered)(const void *context, struct code_range span, uint64_t address);
	const void *context;
};

/* Decodes consecutive parts of a function. 0, or the reader's error. */
int function_decode_slice(const struct code_reader *reader, const struct code_range *sorted,
			  size_t range_count, const struct function_slice *slice,
			  struct function **function);

static inline bool function_is_slice(const struct function *function)
{
	return function->core.end;
}

/* False in the margins of a slice, and beyond them. */
static inline bool function_speaks_for(const struct function *function, uint64_t address)
{
	return !function_is_slice(function) || code_range_holds(function->core, address);
}

/* The instruction that starts at `address`, or NULL. */
const struct insn *function_insn_at(const struct function *function, uint64_t address);
/* As insn_format(), from the function's bytes. */
void function_format_insn(const struct function *function, const struct insn *insn, char *text,
			  size_t text_bytes);
/* The instruction that has a byte at `address`, or NULL. */
const struct insn *function_insn_holding(const struct function *function, uint64_t address);

static inline const struct block *function_block_of(const struct function *function,
						    const struct insn *insn)
{
	return &function->blocks.items[function->insn_blocks[insn - function->insns.items]];
}

/* Whether control also comes here from code that its predecessors do not show. */
static inline bool block_is_entered(const struct block *block)
{
	return block->flags & (BLOCK_ENTRY | BLOCK_FAR_TARGET);
}

static inline const struct insn *block_first(const struct function *function,
					     const struct block *block)
{
	return &function->insns.items[block->first];
}

static inline const struct insn *block_last(const struct function *function,
					    const struct block *block)
{
	return &function->insns.items[block->first + block->count - 1];
}

static inline const struct block *block_successor(const struct function *function,
						  const struct block *block, uint32_t which)
{
	return &function->blocks.items[function->successors[block->first_successor + which]];
}

static inline const struct block *block_predecessor(const struct function *function,
						    const struct block *block, uint32_t which)
{
	return &function->blocks.items[function->predecessors[block->first_predecessor + which]];
}

/* The one instruction that can run just before `insn`, or NULL at a join, an entry or an orphan. */
const struct insn *function_only_previous(const struct function *function, const struct insn *insn);
