/* How the address of an access moves from one turn of its loop to the next. */
#pragma once

#include "insn/function.h"

/* Keeps the last loop of one function, which serves all accesses of a block. Zero it at first. */
struct pattern_finder {
	const struct block *block;
	bool has_loop;
	uint32_t most_turns;
	struct traced *addresses; /* of each instruction in each turn; of a `rep`, its count */
};

void pattern_finder_clear(struct pattern_finder *finder);

/*
 * `stride_bytes` is 0 unless the answer is PATTERN_STRIDE. Outside any loop, and in one that is
 * known to end soon: PATTERN_UNKNOWN.
 */
enum access_pattern access_pattern_of(struct pattern_finder *finder,
				      const struct function *function, const struct insn *insn,
				      int32_t *stride_bytes);
/* A number that loads of different objects share if none waits for another; else 0. */
uint16_t access_wave_of(struct pattern_finder *finder, const struct function *function,
			const struct insn *insn);
