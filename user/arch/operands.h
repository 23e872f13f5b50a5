/* The operands that decoders build. */
#pragma once

#include "insn/insn.h"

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

static inline struct operand memory_operand(unsigned int bytes)
{
	return (struct operand){ .kind = OPERAND_MEMORY, .reg = REGISTER_NONE, .bytes = bytes };
}
