/* Loads of the form `p = p->next`, which overwrite their own address. */
#pragma once

#include "insn/function.h"

/* Whether a loop brings what `load` loads back to it, untouched, as its next address. */
bool load_is_chase(const struct function *function, const struct insn *load);

static inline register_set insn_address_registers(const struct insn *insn)
{
	return register_bit(insn->memory.base) | register_bit(insn->memory.index);
}
