/*
 * Works out what registers held a few instructions ago, from what they hold at the sample: by a
 * copy that survives, by undoing what overwrote them, or by computing them again.
 */
#pragma once

#include "insn/function.h"
#include "insn/script_writer.h"

enum {
	PATH_INSNS = 24,
};

/* Instructions that ran in a row, the last one first. Then control came to `ip`. */
struct path {
	const struct insn *insns[PATH_INSNS];
	unsigned int count;
	uint64_t ip;
};

/* Goes back from `last` to a join or a call. */
void path_find(struct path *path, const struct function *function, const struct insn *last,
	       uint64_t ip);

enum reach {
	REACH_REGISTERS,
	REACH_MEMORY, /* loads are done again */
	REACH_AHEAD,  /* and the path has yet to run, so the registers are those at its start */
};

struct formula {
	const struct path *path;
	struct script *script;
	enum reach reach;
	const struct insn *tested; /* is not undone, since it would then agree with itself */
	bool has_loaded;
	bool may_be_stale; /* a store came after one of its loads */
	unsigned int tries;
};

/*
 * Each appends actions whose value is right in its low `bytes`. On failure they return false, and
 * leave actions for the caller to take back. `index` is that of an instruction of the path.
 */
bool formula_operand(struct formula *formula, unsigned int index, const struct operand *operand,
		     unsigned int bytes);
/* Applies `op` to the value so far and that operand. */
bool formula_apply(struct formula *formula, enum action_op op, unsigned int index,
		   const struct operand *operand, unsigned int bytes);
/* What it put in `reg`, from its operands. */
bool formula_result(struct formula *formula, unsigned int index, unsigned int reg,
		    unsigned int bytes);
/* What `reg` held just after it. */
bool formula_after(struct formula *formula, unsigned int index, unsigned int reg,
		   unsigned int bytes);
/* The base of `memory`, as that instruction would take it. */
bool formula_base(struct formula *formula, unsigned int index, const struct memory_operand *memory,
		  unsigned int bytes);
bool formula_add_index(struct formula *formula, unsigned int index,
		       const struct memory_operand *memory, unsigned int bytes);
