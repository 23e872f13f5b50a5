/*
 * Short instructions that have been decoded before. Compilers repeat themselves, and a copy costs a
 * tenth of a decoding, which saves the workers a tenth of their CPU on clang. One thread of a
 * process may use it.
 */
#pragma once

#include "insn/insn.h"

/* Fills in all of `insn` but its address, if `bytes` start with a known instruction. */
bool x86_memo_find(const uint8_t *bytes, size_t count, struct insn *insn);
/* Only for an instruction that means the same at any address. */
void x86_memo_add(const uint8_t *bytes, const struct insn *insn);
