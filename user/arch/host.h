/*
 * The architecture that this build runs on. Only its own host.c compiles to anything, and that
 * defines all that is declared here, address_tag_bits and stack_has_back_chain.
 */
#pragma once

#include <ucontext.h>

#include "arch/arch.h"

struct loader_facts;
struct page_tables;

enum cpu_vendor {
	VENDOR_OTHER,
	VENDOR_INTEL,
	VENDOR_AMD,
	VENDOR_ARM, /* any arm64 core */
	VENDOR_IBM,
};

struct cpu_identity {
	enum cpu_vendor vendor;
	uint32_t family, model; /* x86 only */
	bool is_virtual;	/* known to be */
};

struct page_addresses {
	uint64_t physical, linear;
};

/* A page of ours whose place is known, on which to try a layout of the page tables. */
struct walk_probe {
	char *page;
	struct page_addresses addresses;
	const struct loader_facts *loader;
	unsigned int address_bits; /* of a user address, as the tables allow on this processor */
	bool is_hashed;		   /* POWER's hash MMU is in use */
	bool (*leads_to_page)(const struct walk_probe *probe, const struct page_tables *layout,
			      uint64_t address);
	int (*read_kernel)(void *context, uint64_t address, void *bytes, size_t count);
	void *context;
};

struct host_ops {
	const struct arch_ops *arch;
	struct cpu_identity (*identify_cpu)(void);
	/* Optional: how many base pages the second-level data TLB holds; 0 if unknown. */
	uint32_t (*tlb_entries)(void);
	bool skid_varies; /* some cores take an interrupt on the stalled access, not after it */
	/* For signal handlers. The last two are for a system call that seccomp has trapped. */
	uint64_t (*interrupted_ip)(const ucontext_t *context);
	const char *(*openat_path)(const ucontext_t *context);
	void (*set_call_result)(ucontext_t *context, long result);
	/* So many of perf's registers, from the first, hold the source of a copy to user space. */
	unsigned int copy_registers;
	/* Optional, where a table is not one page of words: the size of a transparent huge page. */
	unsigned int (*huge_page_shift)(bool is_hashed);
	/* Fills in the levels, the frame mask and the linear map's bounds, given its offset. */
	void (*shape_tables)(const struct walk_probe *probe, struct page_tables *layout);
	/* Optional: finds the rest by trial, once the layout leads to the page. */
	void (*complete_tables)(const struct walk_probe *probe, struct page_tables *layout);
};

extern const struct host_ops host_ops;

/*
 * Two loops, each around a load that misses the cache. The no-ops after it have its own length, so
 * the distance of an IP from it counts instructions.
 */
enum {
	LOOP_INSN_BYTES = 4,
};

/* Evicts a line and loads it again. No-ops keep the load apart from the wait for the eviction. */
void miss_cache(const void *line, uint64_t turns);
extern const char missing_load[];
#define DEFINE_MISS_CACHE(nop, evict, load, repeat)                                                \
	__asm__(".pushsection .text\n.balign 64\n"                                                 \
		".globl miss_cache, missing_load\n.hidden miss_cache, missing_load\n"              \
		"miss_cache:\n1:" evict "\n.rept 16\n" nop "\n.endr\n"                             \
		"missing_load:" load "\n.rept 16\n" nop "\n.endr\n" repeat "\n.popsection")

/* Follows a chain of offsets through memory, and returns the last. */
uint64_t stall_loop(const char *base, uint64_t offset, uint64_t count);
extern const char stalled_load[], stall_loop_end[];
#define DEFINE_STALL_LOOP(nop, load, repeat)                                                       \
	__asm__(".pushsection .text\n.balign 64\n"                                                 \
		".globl stall_loop, stalled_load, stall_loop_end\n"                                \
		".hidden stall_loop, stalled_load, stall_loop_end\n"                               \
		".type stall_loop, %function\n"                                                    \
		"stall_loop: .cfi_startproc\nnop\n"                                                \
		"1:\nstalled_load:" load "\n.rept 7\n" nop "\n.endr\n" repeat "\n.cfi_endproc\n"   \
		".size stall_loop, . - stall_loop\nstall_loop_end:\n.popsection")
