/* The dynamic relocations of an ELF file, and the PLT stubs that jump through them. */
#pragma once

#include "debuginfo/binary.h"
#include "debuginfo/elf_file.h"
#include "util/vec.h"

struct relocation_place {
	uint64_t address, index;
};

/* Linkers put the relative relocations first and in order, and those are nearly all. */
struct relocation_section {
	Elf_Scn *section;
	Elf_Data *data; /* NULL until it is first searched */
	size_t sorted_count;
	VEC(struct relocation_place) rest;
};

/* A zeroed one is ready: it is filled on first use. */
struct slots {
	bool are_sections_known;
	VEC(struct relocation_section) relocations;
	VEC(GElf_Shdr) stubs;
	uint64_t got_address;
};

bool slots_find(struct slots *slots, const struct elf_file *file, uint64_t address,
		struct slot *slot);
/* If `address` lies in a PLT stub, the stub's bounds and the address of its slot. */
bool slots_find_stub(struct slots *slots, const struct elf_file *file, uint64_t address,
		     struct code_range *stub, uint64_t *slot_address);
uint64_t slots_got_address(struct slots *slots, const struct elf_file *file);
void slots_clear(struct slots *slots);
