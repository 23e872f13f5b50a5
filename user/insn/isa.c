#include "insn/isa.h"

#include <stdio.h>

void insn_clear(struct insn *insn)
{
	static const struct insn blank = {
		.dst.reg = REGISTER_NONE,
		.dst2.reg = REGISTER_NONE,
		.a.reg = REGISTER_NONE,
		.b.reg = REGISTER_NONE,
		.c.reg = REGISTER_NONE,
		.memory = { .base = REGISTER_NONE, .index = REGISTER_NONE, .index_bytes = 8 },
		.op = OP_NONE,
	};
	uint64_t address = insn->address;

	*insn = blank;
	insn->address = address;
}

bool insn_decode(const struct isa *isa, const uint8_t *bytes, size_t count, uint64_t address,
		 struct insn *insn)
{
	insn->address = address;
	if (isa->decode(bytes, count, insn))
		return true;
	insn_clear(insn);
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
