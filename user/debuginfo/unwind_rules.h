/* How to get from a frame to its caller's: by .eh_frame, and where that is silent, by the code. */
#pragma once

#include "debuginfo/binary.h"
#include "unwind_rule.h"

/* The rule for the instruction that has a byte at `offset` in the file. */
struct unwind_rule unwind_rule_at(struct binary *binary, uint64_t offset);

/*
 * For each instruction, the enum return_slot of a sample there. It has one while the function has
 * no frame, and all through a C library or an allocator. The caller frees the array.
 */
uint8_t *unwind_return_slots(struct binary *binary, const struct function *function);
