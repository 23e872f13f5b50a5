/* The operands that decoders build. */
#pragma once

#include "insn/insn.h"
#include "script.h"

static inline struct operand register_operand(unsigned int reg, unsigned int bytes)
{
	return (struct operand){ .kind = OPERAND_REGISTER, .reg = reg, .bytes = bytes };
}

static inline struct operand immediate_operand(int64_t value)
{
	return (struct operand){
		.kind = OPERAND_IMMEDIATE, .reg = REGISTER_NONE, .bytes = 8, .immediate = value
	};
}

/* Its `memory` has the address. It names a byte, whatever the size of a cache line. */
static inline void set_prefetch(struct insn *insn)
{
	insn->kind = INSN_NOP;
	insn->op = OP_PREFETCH;
	insn->memory.bytes = 1;
}

static inline struct operand memory_operand(unsigned int bytes)
{
	return (struct operand){ .kind = OPERAND_MEMORY, .reg = REGISTER_NONE, .bytes = bytes };
}
