/* Between the two halves of the x86-64 decoder. */
#pragma once

#include <Zydis/Zydis.h>

#include "insn/insn.h"

/* Those that the assembly text shows, in Intel's order. */
struct x86_operands {
	struct operand items[ZYDIS_MAX_OPERAND_COUNT];
	unsigned int count;
};

/* Says what an instruction computes, once its registers and memory operand are filled. */
void x86_set_kind(const ZydisDecodedInstruction *decoded, const struct x86_operands *operands,
		  struct insn *insn);
