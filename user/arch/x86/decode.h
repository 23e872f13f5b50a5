/* Between the parts of x86-64's folder. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"
#include "arch/operands.h"

enum x86_register {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
};

bool x86_decode(const uint8_t *bytes, size_t count, struct insn *insn);
/* The same, by Zydis whatever has been decoded before. */
bool x86_decode_anew(const uint8_t *bytes, size_t count, struct insn *insn);
bool x86_format(const uint8_t *bytes, size_t count, uint64_t address, char *text,
		size_t text_bytes);

/* Those that the assembly text shows, in Intel's order. */
struct x86_operands {
	struct operand items[ZYDIS_MAX_OPERAND_COUNT];
	unsigned int count;
};

/* Says what an instruction computes, once its registers and memory operand are filled. */
void x86_set_kind(const ZydisDecodedInstruction *decoded, const struct x86_operands *operands,
		  struct insn *insn);
