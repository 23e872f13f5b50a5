/* Where an indirect jump goes, by the table of a switch or a computed goto. */
#pragma once

#include "insn/function.h"

enum {
	JUMP_TABLE_SEARCH_WORK = 256, /* what a search costs, in entries read */
};

typedef VEC(uint64_t) address_list;

/*
 * Appends the instructions that the table names, if one is found; for a slice, also those in the
 * rest of its function. Needs no blocks yet.
 */
void jump_table_targets(const struct function *function, const struct insn *jump,
			address_list *targets);
