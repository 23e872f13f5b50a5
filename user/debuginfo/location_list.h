/*
 * The ranges and expressions of a location attribute. libdw keeps each expression that it has read
 * until the file is closed, which for an interpreter built with LTO is a third of the heap.
 */
#pragma once

#include <dwarf.h>

#include "debuginfo/dwarf_sections.h"
#include "insn/function.h"

enum {
	LOCATION_MAX_OPS = 256,
	/* Stands for an entry value that is one register, which is in `number`. */
	OP_ENTRY_REGISTER = DW_OP_hi_user,
};

struct location_list {
	/* Of the current entry. A lone expression ends at UINT64_MAX. */
	struct code_range range;
	Dwarf_Op ops[LOCATION_MAX_OPS];
	size_t op_count;

	Dwarf_Attribute attribute;
	enum {
		LIST_LONE,
		LIST_OLD,
		LIST_NEW,
		LIST_BY_LIBDW,
		LIST_ENDED
	} kind;
	struct cursor in, addresses;
	ptrdiff_t libdw_offset;
	uint64_t base;
	uint8_t offset_bytes, reference_bytes;
};

void location_list_open(struct location_list *list, const Dwarf_Attribute *attribute);
/* False at the end. An expression that is too long or damaged has no operations. */
bool location_list_next(struct location_list *list);

static inline bool op_is_register(const Dwarf_Op *op, uint16_t *number)
{
	*number = op->atom == DW_OP_regx ? op->number : (Dwarf_Word)op->atom - DW_OP_reg0;
	return op->atom == DW_OP_regx ? op->number < UINT16_MAX : *number < 32;
}
