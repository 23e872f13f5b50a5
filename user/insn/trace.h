/*
 * Runs straight-line code on made-up values, to learn how addresses and registers relate. Whatever
 * is not known is a random 64-bit number, and sums are computed for real. So two values that differ
 * by a small number do so for any input, but for a chance of one in 2^32.
 */
#pragma once

#include "insn/isa.h"

enum {
	TRACE_CELLS = 16,
};

struct traced {
	uint64_t number;
	uint32_t loads; /* in the longest chain of loads that it came from */
};

/* What the memory at an address is known to hold. */
struct cell {
	uint64_t address;
	struct traced content;
	uint8_t bytes;
};

struct trace {
	struct traced registers[REGISTER_VECTOR];
	struct cell cells[TRACE_CELLS];
	size_t cell_count;
	/* Made-up values for the code address `origin`, its 4K page, and the thread pointer. */
	uint64_t origin, origin_value, origin_page_value, thread_value;
	uint64_t random;
	uint8_t sp;
	bool ignores_overflow; /* narrow arithmetic is taken to be as good as wide */
};

void trace_start(struct trace *trace, const struct abi *abi, uint64_t origin);
void trace_step(struct trace *trace, const struct insn *insn);
/* Where `insn` would access memory if it ran now. */
struct traced trace_address(const struct trace *trace, const struct insn *insn);
/* What stands for the low `bytes` of `number`, extended to 64 bits. */
uint64_t trace_extend(uint64_t number, unsigned int bytes, bool is_signed);

static inline bool is_small(uint64_t difference)
{
	return (int64_t)difference == (int32_t)difference;
}
