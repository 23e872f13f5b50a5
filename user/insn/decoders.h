/* What the decoders of the two architectures share. Each fills a blank instruction. */
#pragma once

#include "insn/insn.h"

enum {
	ARM64_INSN_BYTES = 4,
};

bool x86_decode(const uint8_t *bytes, size_t count, struct insn *insn);
bool x86_format(const uint8_t *bytes, size_t count, uint64_t address, char *text,
		size_t text_bytes);

bool arm64_decode(uint32_t word, struct insn *insn);
/* False unless `word` is a load, a store or a prefetch. */
bool arm64_decode_memory(uint32_t word, struct insn *insn);
bool arm64_format(uint32_t word, uint64_t address, char *text, size_t text_bytes);

static inline struct operand no_operand(void)
{
	return (struct operand){ .reg = REGISTER_NONE };
}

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

/* `count` bits of an arm64 instruction, from bit `low` up. */
static inline uint32_t bits(uint32_t word, unsigned int low, unsigned int count)
{
	return word >> low & ((1U << count) - 1);
}

static inline int64_t signed_bits(uint32_t word, unsigned int low, unsigned int count)
{
	int64_t sign = 1LL << (count - 1);

	return (bits(word, low, count) ^ sign) - sign;
}
