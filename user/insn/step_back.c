#include "insn/step_back.h"

bool insns_fuse(const struct insn *compare, const struct insn *branch)
{
	return branch->kind == INSN_BRANCH && compare->op == OP_LOAD &&
	       (compare->kind == INSN_COMPARE || compare->kind == INSN_TEST) &&
	       compare->b.kind != OPERAND_IMMEDIATE;
}

enum step_back_result step_back(const struct function *function, uint64_t ip,
				const struct insn **waited_on)
{
	const struct insn *next = function_insn_at(function, ip), *previous, *compare;

	*waited_on = NULL;
	if (!next)
		return STEP_BACK_NO_CODE;
	previous = next->flags & INSN_REPEATS ? next : function_only_previous(function, next);
	if (!previous || previous->kind == INSN_CALL)
		return STEP_BACK_BRANCH_TARGET;
	compare = function_only_previous(function, previous);
	*waited_on = compare && insns_fuse(compare, previous) ? compare : previous;
	return STEP_BACK_FOUND;
}
