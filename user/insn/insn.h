/* One form for the instructions of every architecture: what each computes, accesses, runs next. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "vocabulary.h"

/*
 * General registers have their DWARF numbers: 0-15 on x86-64, 0-31 on POWER and on arm64, where 31
 * is sp. A zero register becomes an immediate. Vector registers follow, so that any set fits in 64
 * bits.
 */
enum {
	REGISTER_VECTOR = 32, /* xmm0 or v0 */
	REGISTER_COUNT = 64,
	REGISTER_NONE = 0xff,
	INSN_MAX_BYTES = 15,
};

typedef uint64_t register_set;

#define REGISTER_BIT(reg) (1ULL << (reg))
#define VECTOR_REGISTERS (~0ULL << REGISTER_VECTOR)

/* Empty for REGISTER_NONE. */
static inline register_set register_bit(unsigned int reg)
{
	return reg < REGISTER_COUNT ? 1ULL << reg : 0;
}

/* In these formulas any one of dst, a and b may be the memory operand. */
enum insn_kind {
	INSN_OTHER, /* the registers in `written`, and memory that it stores to, become unknown */
	INSN_NOP,   /* also hints, prefetches, landing pads and pointer signing */
	INSN_MOVE,  /* dst = a, a register or an immediate */
	INSN_LOAD,  /* dst = memory; in a pair, dst2 = the dst.bytes that follow */
	INSN_STORE, /* memory = a; in a pair, b follows it */
	INSN_LEA,   /* dst = the address of `memory`; also adr and adrp */
	INSN_ADD,   /* dst = a + b; also inc */
	INSN_SUB,   /* dst = a - b; also dec and neg */
	INSN_MUL,   /* dst = a * b, plus c if there is one */
	INSN_AND,
	INSN_OR,
	INSN_XOR,
	INSN_SHIFT_LEFT, /* dst = a << b */
	INSN_SHIFT_RIGHT,
	INSN_EXTRACT, /* dst = the c bits of a from bit b, shifted left by dst.shift */
	INSN_INSERT,  /* the c bits of dst from bit b = a; the rest stay only if dst is in `read` */
	INSN_SELECT,  /* dst = a or b */
	INSN_PACK,    /* the vector dst = the 8 bytes of a, then the 8 bytes of b */
	INSN_SWAP,    /* the registers dst and a trade values */
	INSN_EXCHANGE,	   /* dst = memory, which then holds a, or something made of it and a */
	INSN_COMPARE,	   /* flags from a - b */
	INSN_TEST,	   /* flags from a & b */
	INSN_PUSH,	   /* x86: sp -= 8, then [sp] = a */
	INSN_POP,	   /* x86: dst = [sp], then sp += 8 */
	INSN_LEAVE,	   /* x86: sp = fp, then pop fp */
	INSN_THREAD_BASE,  /* dst = the thread pointer: mrs from tpidr_el0, or a load of fs:0 */
	INSN_CURRENT_TASK, /* arm64 kernels: dst = sp_el0 */
	INSN_CALL,	   /* to `target`, or if that is 0 to the address in a */
	INSN_JUMP,	   /* likewise */
	INSN_BRANCH,	   /* to `target` on `condition`; cbz and tbz have a and b as well */
	INSN_RETURN,
	INSN_TRAP, /* ud2, int3, brk and bytes that do not decode */
};

enum condition {
	CONDITION_OTHER,
	CONDITION_ABOVE, /* these two are unsigned, and guard jump tables */
	CONDITION_BELOW_OR_EQUAL,
};

enum operand_kind {
	OPERAND_NONE,
	OPERAND_REGISTER,
	OPERAND_IMMEDIATE,
	OPERAND_MEMORY,	       /* insn.memory */
	OPERAND_SHIFTED_RIGHT, /* the register `source`, by `shift` */
};

/* A source's value is its `bytes` low bytes, extended, then shifted left. */
struct operand {
	int64_t immediate;
	uint8_t kind; /* enum operand_kind */
	uint8_t reg;  /* REGISTER_NONE unless it is a register */
	uint8_t bytes;
	uint8_t shift;
	bool is_signed; /* extended with its sign, not with zeros */
	bool high_half; /* bytes 8 to 15 of a vector register */
	uint8_t source;
};

static inline struct operand no_operand(void)
{
	return (struct operand){ .reg = REGISTER_NONE };
}

enum segment {
	SEGMENT_NONE,
	SEGMENT_FS, /* thread-local data */
	SEGMENT_GS, /* the kernel's per-CPU data */
};

/*
 * The address is base + (index << shift) + displacement, from the registers as they were before the
 * instruction. A pc-relative one has no base, and its absolute address as the displacement.
 */
struct memory_operand {
	int64_t displacement;
	int32_t writeback; /* added to the base afterwards: pre- and post-index, movs, stos */
	uint16_t bytes;	   /* all that is accessed: both halves of a pair */
	uint8_t base, index, shift;
	uint8_t index_bytes; /* 4 or 8 */
	bool index_signed;
	uint8_t segment;     /* enum segment */
	uint8_t second_base; /* with INSN_TWO_ADDRESSES: that of the other one */
};

enum insn_flag {
	INSN_HAS_MEMORY = 1 << 0,  /* `memory` is filled, though lea accesses nothing */
	INSN_PC_RELATIVE = 1 << 1, /* of `memory` */
	INSN_PAGE = 1 << 2,	   /* adrp: the low 12 bits come with a later instruction */
	INSN_ATOMIC = 1 << 3,
	INSN_REPEATS = 1 << 4,	   /* rep: an interrupt leaves the IP on it */
	INSN_ODD_ADDRESS = 1 << 5, /* `memory` does not give it: gathers, SVE, 32-bit addressing */
	INSN_SETS_FLAGS = 1 << 6,
	INSN_PADDING = 1 << 7,	      /* what assemblers align code with */
	INSN_INVALID = 1 << 8,	      /* it did not decode; the kind is INSN_TRAP */
	INSN_TWO_ADDRESSES = 1 << 9,  /* movs, cmps: `memory` is the one that rdi points to */
	INSN_UNLIKELY = 1 << 10,      /* rare in programs, and common in bytes read out of step */
	INSN_FILLS_SIGN = 1 << 11,    /* a right shift or a bit-field that copies the sign */
	INSN_KEEPS_ADDRESS = 1 << 12, /* the base becomes the whole address: POWER's ldux */
	INSN_ORDERS = 1 << 13, /* its flags tell less from greater, and are not those of a - b */
	INSN_CLEARS_REST = 1 << 15, /* an INSN_INSERT that keeps nothing of dst */
};

struct insn {
	uint64_t address, target;
	/* `written` has a written-back base and sp; a call's has all that the ABI clobbers. */
	register_set read, written;
	struct operand dst, dst2, a, b, c;
	struct memory_operand memory;
	uint16_t flags; /* enum insn_flag */
	/*
	 * Optional. When a branch is taken, as in script.h. One with operands goes by the flags of
	 * a & b, or of a if b is 0.
	 */
	uint16_t taken_when;
	uint8_t length;
	uint8_t kind;	   /* enum insn_kind */
	uint8_t condition; /* enum condition */
	/*
	 * enum access_op, never OP_UNKNOWN. It is OP_STACK for push, pop, call, return, canaries
	 * and arm64's register saves. A call, jump or push through memory is an OP_LOAD of that
	 * operand.
	 */
	uint8_t op;
};

static inline uint64_t insn_end(const struct insn *insn)
{
	return insn->address + insn->length;
}

/* Whether it loads, stores or prefetches through `memory`. */
static inline bool insn_accesses_data(const struct insn *insn)
{
	return insn->op == OP_LOAD || insn->op == OP_STORE || insn->op == OP_RMW ||
	       insn->op == OP_PREFETCH;
}

static inline bool insn_stores(const struct insn *insn)
{
	return insn->op == OP_STORE || insn->op == OP_RMW || insn->kind == INSN_STORE ||
	       insn->kind == INSN_PUSH;
}

static inline bool insn_is_string_move(const struct insn *insn)
{
	return (insn->flags & INSN_TWO_ADDRESSES) && (insn->flags & INSN_REPEATS) &&
	       insn->op == OP_STORE;
}

/* Or a scatter: its index is a vector. */
static inline bool insn_is_gather(const struct insn *insn)
{
	return register_bit(insn->memory.index) & VECTOR_REGISTERS;
}

/* A pc-relative one counts from `ip`. */
static inline uint64_t insn_displacement(const struct insn *insn, uint64_t ip)
{
	return (uint64_t)insn->memory.displacement - (insn->flags & INSN_PC_RELATIVE ? ip : 0);
}

static inline bool same_place(const struct memory_operand *a, const struct memory_operand *b)
{
	return a->base == b->base && a->index == b->index && a->shift == b->shift &&
	       a->displacement == b->displacement && a->segment == b->segment;
}

/* Whether the instruction after it in memory can be the next to run. */
static inline bool insn_falls_through(const struct insn *insn)
{
	return insn->kind != INSN_JUMP && insn->kind != INSN_RETURN && insn->kind != INSN_TRAP;
}
