/* What dwarf_types.c and dwarf_members.c share. */
#pragma once

#include "debuginfo/dwarf_names.h"
#include "debuginfo/dwarf_types.h"
#include "util/table.h"

struct dwarf_types {
	struct debug_info *info;
	struct type_pool *pool;
	struct dwarf_names *names;
	struct table known;
	int depth;
};

/* The type that an entry defines, as opposed to the one that it has. */
struct type *dwarf_read_type(struct dwarf_types *types, Dwarf_Die *die);
Dwarf_Die dwarf_type_die(const struct type *type);
void dwarf_read_members(struct type *type, member_list *members);
