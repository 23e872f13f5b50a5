#include "insn/insn.h"

#include <stdio.h>
#include <string.h>

#include "insn/decoders.h"

static struct insn blank_insn(uint64_t address)
{
	return (struct insn){
		.address = address,
		.dst = no_operand(),
		.dst2 = no_operand(),
		.a = no_operand(),
		.b = no_operand(),
		.c = no_operand(),
		.memory = { .base = REGISTER_NONE, .index = REGISTER_NONE, .index_bytes = 8 },
		.op = OP_NONE,
	};
}

static uint32_t arm64_word(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

bool insn_decode(enum arch arch, const uint8_t *bytes, size_t count, uint64_t address,
		 struct insn *insn)
{
	*insn = blank_insn(address);
	if (arch == ARCH_X86_64 && x86_decode(bytes, count, insn))
		return true;
	if (arch == ARCH_ARM64 && count >= ARM64_INSN_BYTES &&
	    arm64_decode(arm64_word(bytes), insn))
		return true;
	*insn = blank_insn(address);
	insn->kind = INSN_TRAP;
	insn->flags = INSN_INVALID;
	insn->length = arch == ARCH_ARM64 ? ARM64_INSN_BYTES : 1;
	return false;
}

void insn_format(enum arch arch, const uint8_t *bytes, size_t count, uint64_t address, char *text,
		 size_t text_bytes)
{
	if (arch == ARCH_X86_64 && x86_format(bytes, count, address, text, text_bytes))
		return;
	if (arch != ARCH_ARM64 || count < ARM64_INSN_BYTES)
		snprintf(text, text_bytes, "(bad)");
	else if (!arm64_format(arm64_word(bytes), address, text, text_bytes))
		snprintf(text, text_bytes, ".inst 0x%08x", arm64_word(bytes));
}
