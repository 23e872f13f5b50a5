/* The blocks that run shortly before and after one, and which of them always do. */
#pragma once

#include "insn/function.h"

enum {
	NEIGHBOURS_MAX = 32 /* the bits of a mask */
};

enum direction {
	DIRECTION_BEFORE,
	DIRECTION_AFTER,
};

struct neighbours {
	uint32_t count;
	const struct block *blocks[NEIGHBOURS_MAX]; /* the block itself, then the nearest first */
	/* A bit for each that runs once or more for each run of the block: in its turn of a loop.
	 */
	uint32_t certain;
};

/* A way that ends in a trap or in a call such as abort() is taken never to run. */
void neighbours_find(const struct function *function, const struct block *block,
		     enum direction direction, struct neighbours *neighbours);
