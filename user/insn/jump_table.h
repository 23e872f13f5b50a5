/* Where an indirect jump goes, by the table of a switch or a computed goto. */
#pragma once

#include "insn/function.h"

typedef VEC(uint32_t) insn_index_list;

/* Appends the instructions that the table names, if one is found. Needs no blocks yet. */
void jump_table_targets(const struct function *function, const struct insn *jump,
			insn_index_list *targets);
