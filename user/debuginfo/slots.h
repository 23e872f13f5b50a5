/* The dynamic relocations of an ELF file, and the PLT stubs that jump through them. */
#pragma once

#include "debuginfo/binary.h"
#include "debuginfo/elf_file.h"
#include "debuginfo/range_index.h"

/* A zeroed one is ready: it is filled on first use. */
struct slots {
	bool is_read;
	struct range_index relocations; /* values are a section's index, then an entry's */
};

bool slots_find(struct slots *slots, const struct elf_file *file, uint64_t address,
		struct slot *slot);
/* If `address` lies in a PLT stub, the stub's bounds and the address of its slot. */
bool slots_find_stub(const struct elf_file *file, uint64_t address, struct code_range *stub,
		     uint64_t *slot_address);
void slots_clear(struct slots *slots);
