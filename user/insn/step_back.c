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

const struct insn *waited_on_before(const struct function *function, const struct insn *last)
{
	const struct insn *earlier = function_only_previous(function, last);

	return earlier && wait_shows_after(earlier, last) ? earlier : last;
}

/* Where calls push nothing, they take their targets from registers, as all jumps there do. */
static bool has_unseen_access(const struct function *function, const struct block *join)
{
	if (block_is_entered(join))
		return function->abi->entry_cfa_offset || (join->flags & BLOCK_FAR_TARGET);
	return (join->flags & BLOCK_ORPHAN) &&
	       (function->jumps_through_memory || function_is_slice(function));
}

static bool may_follow_access(const struct function *function, const struct block *join)
{
	for (uint32_t i = 0; i < join->predecessor_count; i++) {
		const struct insn *last =
			block_last(function, block_predecessor(function, join, i));

		if (last->kind != INSN_CALL && waited_on_before(function, last)->op != OP_NONE)
			return true;
	}
	return has_unseen_access(function, join);
}

enum step_back_result step_back(const struct function *function, const struct insn *next,
				const struct insn **waited_on)
{
	const struct insn *previous;

	*waited_on = NULL;
	if (!next)
		return STEP_BACK_NO_CODE;
	previous = next->flags & INSN_REPEATS ? next : function_only_previous(function, next);
	if (!previous)
		previous = chase_before_join(function, next);
	if (!previous)
		return may_follow_access(function, function_block_of(function, next))
			       ? STEP_BACK_BRANCH_TARGET
			       : STEP_BACK_NO_ACCESS;
	if (previous->kind == INSN_CALL)
		return function->abi->entry_cfa_offset ? STEP_BACK_RETURN : STEP_BACK_NO_ACCESS;
	*waited_on = waited_on_before(function, previous);
	return STEP_BACK_FOUND;
}
