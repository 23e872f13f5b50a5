/* A timer interrupt lands after the instruction that the CPU waited on. This finds that one. */
#pragma once

#include "insn/function.h"

enum step_back_result {
	STEP_BACK_FOUND,
	STEP_BACK_BRANCH_TARGET, /* several instructions can run before: a join, an entry, a return
				  */
	STEP_BACK_NO_CODE,	 /* no instruction of the function starts at the IP */
};

/* With STEP_BACK_FOUND, (*waited_on)->op is the sample's operation; otherwise it is set to NULL. */
enum step_back_result step_back(const struct function *function, uint64_t ip,
				const struct insn **waited_on);

/*
 * Whether Intel cores retire these two as one, so that a wait for the first one's memory shows
 * after the branch. They never do so when it has both an immediate and a memory operand.
 */
bool insns_fuse(const struct insn *compare, const struct insn *branch);
