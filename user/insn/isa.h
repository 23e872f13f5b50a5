/*
 * All that insn/ and types/ know of an architecture. arch/ fills these tables, which are constant,
 * and no pointer in them is NULL.
 */
#pragma once

#include "insn/insn.h"

#define FRAME_DEPTH_UNKNOWN INT32_MAX

/* Where frames form a back chain, a depth is made of these. */
enum {
	DEPTH_HAS_FRAME = 1 << 0,
	DEPTH_LINK_IS_SAVED = 1 << 1, /* and the link register holds something else */
};

/* Registers that keep one meaning throughout a function. */
struct fixed_registers {
	/* A function computes the first from the second, which holds its address. */
	uint8_t global, entry;
	uint8_t local_entry_bytes; /* of that code, which callers with the same pointer skip */
	uint8_t thread;
	char kernel_record[16]; /* what `thread` points to in the kernel */
};

/* clang-format off */
#define NO_FIXED_REGISTERS { REGISTER_NONE, REGISTER_NONE, 0, REGISTER_NONE, "" }
/* clang-format on */

/* How compiled code uses the registers, the stack and thread-local storage. */
struct abi {
	uint8_t sp, fp;
	uint8_t results[2];
	uint8_t struct_result; /* points to a result that is returned in memory */
	uint8_t argument_count, arguments[8];
	uint8_t go_word_count, go_words[16]; /* for the arguments and results of Go's functions */
	uint8_t go_task;		     /* holds Go's runtime.g */
	uint8_t entry_cfa_offset; /* the canonical frame address less sp, at a function's entry */
	register_set call_clobbered;
	register_set saved_by_stores; /* callee-saved, with a store that looks like any other */
	register_set frame_registers; /* a function that writes none of them has no frame */
	/* REGISTER_NONE for a register that we do not track. */
	uint8_t (*register_from_dwarf)(unsigned int dwarf_number);
	/* The depth is 0 with no frame, and negative once more is undone than was done. */
	int32_t (*frame_depth_after)(const struct insn *insn, int32_t depth);
	/* Where the thread pointer points, from the start of an executable's TLS segment. */
	int64_t (*thread_pointer_offset)(uint64_t segment_bytes, uint64_t alignment);
	/* Whether this indirect call has the form of one through a TLS descriptor. */
	bool (*calls_tls_descriptor)(const struct insn *call);
	/* A floating-point argument uses up a general register as well. */
	bool floats_take_places;
	uint16_t tls_block_bias; /* what __tls_get_addr adds to the offset that it is given */
	struct fixed_registers fixed;
};

struct isa {
	struct abi abi;
	uint8_t least_insn_bytes;
	/* In so many bytes from an aligned address, an instruction nearly always starts. */
	uint8_t boundary_search_bytes;
	/* Fills in all of `insn` but its address. The bytes are untrusted, and may be too few. */
	bool (*decode)(const uint8_t *bytes, size_t count, struct insn *insn);
	bool (*format)(const uint8_t *bytes, size_t count, uint64_t address, char *text,
		       size_t text_bytes);
};

/* Leaves it its address, and no operands. */
void insn_clear(struct insn *insn);
/*
 * Decodes the instruction that `bytes` start with. If there is none it returns false, and `insn` is
 * an INSN_INVALID of the least length.
 */
bool insn_decode(const struct isa *isa, const uint8_t *bytes, size_t count, uint64_t address,
		 struct insn *insn);
/* Assembly text for people, such as "mov rax, [rdi+0x8]". */
void insn_format(const struct isa *isa, const uint8_t *bytes, size_t count, uint64_t address,
		 char *text, size_t text_bytes);
