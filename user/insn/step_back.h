/* A timer interrupt lands after the instruction that the CPU waited on. This finds that one. */
#pragma once

#include "insn/function.h"

enum step_back_result {
	STEP_BACK_FOUND,
	STEP_BACK_BRANCH_TARGET, /* a join or an entry, where only a sample can tell the way in */
	STEP_BACK_NO_ACCESS,	 /* likewise, but no way in touches data */
	STEP_BACK_RETURN,	 /* a return ran before, and took its address from the stack */
	STEP_BACK_NO_CODE,	 /* no instruction of the function starts at the IP */
};

/*
 * `next` is the instruction at the IP, or NULL. With STEP_BACK_FOUND, (*waited_on)->op is the
 * sample's operation; otherwise it is set to NULL.
 */
enum step_back_result step_back(const struct function *function, const struct insn *next,
				const struct insn **waited_on);

/*
 * Whether a wait for the first one's memory shows only after the second: a comparison and the
 * branch that it is fused with, or a store and the fence that waits for it, as for Java's
 * `volatile`.
 */
bool wait_shows_after(const struct insn *access, const struct insn *next);
/* `last`, or the instruction before it whose wait shows only after it. */
const struct insn *waited_on_before(const struct function *function, const struct insn *last);
