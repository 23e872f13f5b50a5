/* What the files that read DWARF's types share. */
#pragma once

#include "debuginfo/dwarf_names.h"
#include "debuginfo/dwarf_types.h"
#include "util/table.h"

/* A member or a base class that is itself a record; or, with no `record`, an array of records. */
struct embedding {
	uint64_t name_hash; /* of its type */
	Dwarf_CU *cu;
	void *record, *member;
};

struct unit_embeddings {
	void *unit;

	VEC(struct embedding) all;
	size_t entries; /* that were searched */
	bool is_cut;
};

struct dwarf_types {
	struct debug_info *info;
	struct type_pool *pool;
	struct dwarf_names *names;
	struct table known;
	struct table embeddings; /* of struct unit_embeddings */
	int depth;
};

/* The type that an entry defines, as opposed to the one that it has. */
struct type *dwarf_read_type(struct dwarf_types *types, Dwarf_Die *die);
Dwarf_Die dwarf_type_die(const struct type *type);
bool dwarf_is_by_gcc(Dwarf_Die *die);
struct type *dwarf_read_array(struct dwarf_types *types, Dwarf_Die *die);
void dwarf_read_members(struct type *type, member_list *members);
/* False for a virtual base, whose place only the running program knows. */
bool dwarf_member_offset(Dwarf_Die *die, Dwarf_Word *offset);
