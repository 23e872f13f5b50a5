/* Scripts for code with no known function, such as JIT code, from the bytes around a sample. */
#pragma once

#include "insn/isa.h"
#include "insn/script_writer.h"

/*
 * As ways_write_script. It sees only the jumps within those bytes, so an address that it rebuilds
 * must prove itself. Only the low 12 bits of `ip` matter.
 */
bool excerpt_write_script(const struct isa *isa, const struct surroundings *code, uint64_t ip,
			  const struct recipe *recipe, struct script *script);
