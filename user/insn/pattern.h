/* How the address of an access moves from one turn of its loop to the next. */
#pragma once

#include "insn/blocks.h"

/* Keeps the last loop of one function, which serves all accesses of a block. Zero it at first. */
struct pattern_finder {
	const struct block *block;
	block_list between; /* the rest of its loop */
	bool has_loop;
	bool ends_by_data;
	uint32_t most_turns;
	bool *starts_anywhere;	  /* of each instruction: an outer loop's data say where */
	struct traced *addresses; /* of each instruction in each turn; of a `rep`, its count */
};

void pattern_finder_clear(struct pattern_finder *finder);

/*
 * `stride_bytes` is 0 unless the answer is PATTERN_STRIDE or PATTERN_RUNS. Outside any loop, and
 * in one that is known to end soon: PATTERN_UNKNOWN.
 */
enum access_pattern access_pattern_of(struct pattern_finder *finder,
				      const struct function *function, const struct insn *insn,
				      int32_t *stride_bytes);
/* A number that loads of different objects share if none waits for another; else 0. */
uint16_t access_wave_of(struct pattern_finder *finder, const struct function *function,
			const struct insn *insn);
