/* Between the parts of arm64's folder. */
#pragma once

#include "arch/arch.h"
#include "arch/operands.h"

enum {
	ARM64_INSN_BYTES = 4,
	ARM64_FP = 29,
	ARM64_LR = 30,
	ARM64_SP = 31,
};

bool arm64_decode(const uint8_t *bytes, size_t count, struct insn *insn);
/* False unless `word` is a load, a store or a prefetch. */
bool arm64_decode_memory(uint32_t word, struct insn *insn);
bool arm64_format(const uint8_t *bytes, size_t count, uint64_t address, char *text,
		  size_t text_bytes);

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
