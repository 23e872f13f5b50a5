#include "insn/isa.h"

#include <stdio.h>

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

bool insn_decode(const struct isa *isa, const uint8_t *bytes, size_t count, uint64_t address,
		 struct insn *insn)
{
	*insn = blank_insn(address);
	if (isa->decode(bytes, count, insn))
		return true;
	*insn = blank_insn(address);
	insn->kind = INSN_TRAP;
	insn->flags = INSN_INVALID;
	insn->length = isa->least_insn_bytes;
	return false;
}

void insn_format(const struct isa *isa, const uint8_t *bytes, size_t count, uint64_t address,
		 char *text, size_t text_bytes)
{
	if (!isa->format(bytes, count, address, text, text_bytes))
		snprintf(text, text_bytes, "(bad)");
}
