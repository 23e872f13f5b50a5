/*
 * The kernel's per-CPU variables and its array of pages. kallsyms may list no data at all, so their
 * addresses are also read off the code of functions that are known to use them.
 */
#pragma once

#include "debuginfo/catalog.h"
#include "insn/function.h"

/* A zeroed one has not looked yet. */
struct kernel_data {
	bool has_looked, has_per_cpu;
	struct btf_types *btf;
	uint64_t per_cpu_start; /* the address that code uses for the section's first byte */
	uint64_t current_task;	/* the address that x86 code uses for it, or 0 */
	uint64_t cpu_offsets;	/* of __per_cpu_offset, or 0 */
	uint64_t vmemmap_base;	/* of the word that points to the first struct page, or 0 */
};

/* Does nothing after the first call, or for a binary other than the kernel. */
void kernel_data_find(struct kernel_data *data, struct catalog *catalog, struct binary *binary,
		      const struct code_reader *reader);
/* Those variables alone. `is_per_cpu` tells of which kind it is. */
bool kernel_data_at(const struct kernel_data *data, uint64_t address, struct object *object,
		    bool *is_per_cpu);
