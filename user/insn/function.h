/* A decoded function and its control-flow graph. Its bytes are untrusted. */
#pragma once

#include "insn/insn.h"
#include "util/vec.h"

enum {
	FUNCTION_MAX_BYTES = 512 << 10,
	FUNCTION_MAX_TABLE_ENTRIES = 4096,
};

/* Where code and jump tables come from. */
struct code_reader {
	enum arch arch;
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

enum block_flag {
	BLOCK_ENTRY = 1 << 0,
	/* Nothing that we see leads here: an exception handler, or a case of an unread table. */
	BLOCK_ORPHAN = 1 << 1,
	BLOCK_PADDING = 1 << 2,	     /* never runs, and has no edges */
	BLOCK_UNKNOWN_JUMP = 1 << 3, /* ends in an indirect jump with no table: often a tail call */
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
	uint32_t entry_block;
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

/* The instruction that starts at `address`, or NULL. */
const struct insn *function_insn_at(const struct function *function, uint64_t address);
/* The instruction that has a byte at `address`, or NULL. */
const struct insn *function_insn_holding(const struct function *function, uint64_t address);

static inline const struct block *function_block_of(const struct function *function,
						    const struct insn *insn)
{
	return &function->blocks.items[function->insn_blocks[insn - function->insns.items]];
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
