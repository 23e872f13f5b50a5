/*
 * Instructions that have been decoded before, whatever their displacement and immediate. Compilers
 * repeat themselves, and a copy costs a tenth of a decoding. One thread of a process may use it.
 */
#pragma once

#include <Zydis/Zydis.h>

#include "insn/insn.h"

/* Fills in all of `insn` but its address, if `bytes` start with a known instruction. */
bool x86_memo_find(const uint8_t *bytes, size_t count, struct insn *insn);
void x86_memo_add(const uint8_t *bytes, const ZydisDecodedInstruction *decoded,
		  const struct insn *insn);
