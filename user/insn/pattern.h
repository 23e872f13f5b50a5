/* How the address of an access moves from one turn of its loop to the next. */
#pragma once

#include "insn/function.h"

/* `stride_bytes` is 0 unless the answer is PATTERN_STRIDE. Outside any loop: PATTERN_UNKNOWN. */
enum access_pattern access_pattern_of(const struct function *function, const struct insn *insn,
				      int32_t *stride_bytes);
