/* The kernel's per-CPU variables, which BTF lists by offset and kallsyms may not list at all. */
#pragma once

#include "debuginfo/catalog.h"
#include "insn/function.h"

/* A zeroed one has not looked yet. */
struct per_cpu {
	bool has_looked;
	struct btf_types *btf; /* NULL unless the section was found */
	uint64_t start;	       /* the address that code uses for the section's first byte */
};

/* Does nothing after the first call, or for a binary other than the kernel. */
void per_cpu_find(struct per_cpu *per_cpu, struct catalog *catalog, struct binary *binary,
		  const struct code_reader *reader);
bool per_cpu_object_at(const struct per_cpu *per_cpu, uint64_t address, struct object *object);
