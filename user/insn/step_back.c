#include "insn/step_back.h"

#include "insn/chase.h"

/*
 * Intel cores retire these two as one. They never do so when it has both an immediate and a memory
 * operand.
 */
static bool insns_fuse(const struct insn *compare, const struct insn *branch)
{
	return branch->kind == INSN_BRANCH && compare->op == OP_LOAD &&
	       (compare->kind == INSN_COMPARE || compare->kind == INSN_TEST) &&
	       compare->b.kind != OPERAND_IMMEDIATE;
}

/* x86's usual fence is a locked operation that leaves a word of the stack as it was. */
static bool is_fence(const struct insn *insn)
{
	return (insn->flags & INSN_ATOMIC) && (insn->kind == INSN_ADD || insn->kind == INSN_OR) &&
	       insn->b.kind == OPERAND_IMMEDIATE && !insn->b.immediate;
}

bool wait_shows_after(const struct insn *access, const struct insn *next)
{
	return insns_fuse(access, next) || (access->op == OP_STORE && is_fence(next));
}

/*
 * A loop that is entered by a jump to its test has a join after its last instruction. If that is a
 * chase, the jump arrives with the first node in the same register: both ways name the same data.
 */
static const struct insn *chase_before_join(const struct function *function,
					    const struct insn *next)
{
	const struct block *join = function_block_of(function, next);
	const struct insn *load = NULL;

	for (uint32_t i = 0; i < join->predecessor_count; i++) {
		const struct insn *last =
			block_last(function, block_predecessor(function, join, i));

		if (last + 1 == next && load_is_chase(function, last))
			load = last;
		else if (last->kind != INSN_JUMP || !last->target)
			return NULL;
	}
	return block_is_entered(join) ? NULL : load;
}

enum step_back_result step_back(const struct function *function, uint64_t ip,
				const struct insn **waited_on)
{
	const struct insn *next = function_insn_at(function, ip), *previous, *earlier;

	*waited_on = NULL;
	if (!next)
		return STEP_BACK_NO_CODE;
	previous = next->flags & INSN_REPEATS ? next : function_only_previous(function, next);
	if (!previous)
		previous = chase_before_join(function, next);
	if (!previous || previous->kind == INSN_CALL)
		return STEP_BACK_BRANCH_TARGET;
	earlier = function_only_previous(function, previous);
	*waited_on = earlier && wait_shows_after(earlier, previous) ? earlier : previous;
	return STEP_BACK_FOUND;
}
