/*
 * The architectures of the code and files that we read: every build has them all. Each has a folder
 * here and a line in vocabulary.h. What only the running machine can do is in host.h.
 *
 * Tables are filled by position, so that one that lacks a member does not compile.
 */
#pragma once

#include "insn/isa.h"

enum {
	PLT_STUB_BYTES = 16,
	LONGEST_STUB_BYTES = 24,
};

/* ELF relocation types. */
struct relocation_types {
	uint32_t absolute_64, absolute_32, absolute_32_signed;
	uint32_t got_entry, jump_slot, relative;
	uint32_t tls_offset, tls_module, tls_descriptor;
};

/* What unwinding needs beyond a binary's own rules. */
struct frame_layout {
	bool record_may_be_inside; /* a frame need not end with its frame record */
	/* Where frames form a back chain, the place of a return address in the caller's; else 0. */
	uint8_t link_slot;
	uint8_t sigreturn_bytes, sigreturn[15];	 /* the code to which a signal handler returns */
	int32_t signal_sp, signal_ip, signal_fp; /* where these are saved, from its stack pointer */
};

struct stub_place {
	uint64_t address, global_pointer;
};

struct arch_ops {
	enum arch id;
	const char *machine_names[2]; /* as uname and perf give it; the second is optional */
	enum source memory_source;    /* of perf's memory events, unless they show another */
	/* The most common sizes, for recordings that do not give them. */
	uint32_t usual_page_bytes, usual_line_bytes;
	uint32_t other_huge_bytes; /* of a second MMU, if there is one. Only it has such pages */
	bool perf_sizes_kernel;	   /* as kernel_can_size() in bpf/arch.h */
	struct isa isa;
	uint16_t elf_machine;
	struct relocation_types relocations;
	uint8_t short_stub_bytes; /* of a PLT that declares entries of this size */
	/* How far into the GOT its register points. If there is one, stubs lie among other code. */
	uint16_t global_pointer_bias;
	/* The GOT slot that the PLT stub at that place jumps through. False for other code. */
	bool (*stub_slot)(const uint8_t *code, size_t count, struct stub_place place,
			  uint64_t *slot);
	struct frame_layout frames;
};

#define DECLARE_OPS(id, word, ops) extern const struct arch_ops ops;
ARCHITECTURES(DECLARE_OPS)

/* Each gives NULL or ARCH_UNKNOWN for an architecture that we do not know. */
const struct arch_ops *arch_of(enum arch id);
const struct arch_ops *arch_of_elf(unsigned int elf_machine);
enum arch arch_named(const char *machine_name);
const struct isa *isa_of(enum arch id);
