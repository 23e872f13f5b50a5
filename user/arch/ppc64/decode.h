/* Between the parts of ppc64's folder. */
#pragma once

#include "arch/arch.h"
#include "arch/operands.h"
#include "arch/ppc64/opcodes.h"

/*
 * The 64 vector-scalar registers do not fit beside the general ones. f0 to f28 are followed, the
 * rest share one number and carry no value, and the two branch registers take the last places.
 */
enum {
	PPC64_SP = 1,
	PPC64_TOC = 2,
	PPC64_THREAD = 13,
	PPC64_FP = 31,
	PPC64_OTHER_VECTORS = REGISTER_COUNT - 3,
	PPC64_CTR,
	PPC64_LR,
};

/* A frame starts with the caller's stack pointer. Callees save these in it. */
enum {
	PPC64_LINK_SLOT = 16,
	PPC64_TOC_SLOT = 24,
};

/* The bits of a conditional branch's BO field. */
enum {
	BO_IF_COUNT_IS_ZERO = 1 << 1,
	BO_KEEPS_COUNT = 1 << 2,
	BO_IF_SET = 1 << 3,
	BO_IGNORES_CONDITION = 1 << 4,
	BO_ALWAYS = BO_IGNORES_CONDITION | BO_KEEPS_COUNT,
};

enum branch_via {
	VIA_DISTANCE,
	VIA_LINK,
	VIA_COUNT,
};

struct branch {
	enum branch_via via;
	unsigned int options, condition_bit; /* BO and BI */
	int64_t distance;
	bool links;
};

struct branch ppc64_branch_of(const struct parsed *parsed);
bool ppc64_decode(const uint8_t *bytes, size_t count, struct insn *insn);
/* For ROLE_ROTATES, once dst and a are set. */
void ppc64_decode_rotation(const struct parsed *parsed, struct insn *insn);
bool ppc64_format(const uint8_t *bytes, size_t count, uint64_t address, char *text,
		  size_t text_bytes);
