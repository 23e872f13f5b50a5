/* Basic blocks and the edges between them. */
#pragma once

#include "insn/function.h"

/* Fills the blocks and edges of a function that has its instructions. */
void blocks_build(struct function *function, const struct function_slice *slice);

typedef VEC(const struct block *) block_list;

/*
 * Finds a shortest way from the end of `block` round to its start, through blocks that `allowed`
 * accepts (NULL accepts all), and appends those between, in order. False if there is none nearby.
 */
bool blocks_find_loop(const struct function *function, const struct block *block,
		      bool (*allowed)(const struct function *, const struct block *, const void *),
		      const void *context, block_list *between);
