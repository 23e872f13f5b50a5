/* Where a function has no frame, so that a walk of frame pointers would skip its caller. */
#pragma once

#include "insn/function.h"

/*
 * For each instruction, whether the return address is where the call left it, and the frame pointer
 * is the caller's, as that instruction begins. The caller frees the array.
 */
bool *frameless_insns(const struct function *function);
/* The depth before each instruction, by abi.frame_depth_after(). The caller frees them. */
int32_t *frame_depths(const struct function *function);
