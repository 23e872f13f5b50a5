/* How large a value can have been that is gone. */
#pragma once

#include "insn/formula.h"

/* The bits that `reg` may have had before the instruction at `index`, and all below them. */
uint64_t path_bound(const struct path *path, unsigned int index, unsigned int reg);
