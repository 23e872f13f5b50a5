/* The inside of opened DWARF, for the files of this folder that implement it. */
#pragma once

#include "debuginfo/binary_private.h"
#include "debuginfo/line_table.h"
#include "util/table.h"

enum {
	MAX_DIE_DEPTH = 128,
};

enum search_depth {
	SEARCHED_NOTHING,
	SEARCHED_QUICKLY,
	SEARCHED_FULLY,
};

/* What became of the binary's .dwp file. */
enum package_state {
	PACKAGE_UNSOUGHT,
	PACKAGE_NONE,
	PACKAGE_UNREADABLE, /* this libdw did not ask for it */
	PACKAGE_OPENED,
	PACKAGE_IN_USE, /* it had a unit with no .dwo file, so no more of those are sought */
};

/* DIEs by the addresses that they cover. */
struct die_index {
	VEC(Dwarf_Die) dies;
	struct range_index ranges; /* values are indexes in `dies` */
};

/* A compile unit in which some address was looked up. */
struct debug_unit {
	Dwarf_Die skeleton; /* has the line table */
	Dwarf_Die die;	    /* the same, unless the unit is split */
	enum search_depth depth;
	struct die_index functions;
	bool lines_read;
	struct line_table *lines;
};

struct inlined_call {
	uint32_t outer; /* the index plus 1 of the call around it */
	bool is_read;	/* the rest is read on first use */
	const char *function;
	uint64_t file; /* of the call */
	uint32_t line;
};

/* The calls inlined into the function that was last asked about. */
struct inlined_calls {
	const void *function;
	const char *name;
	struct die_index calls;
	VEC(struct inlined_call) details; /* one for each of `calls` */
};

struct debug_info {
	const struct finder *finder;
	const char *path;
	uint64_t bias;
	struct dwarf_image image, shared_image;
	struct elf_file *shared_file;
	enum search_depth depth;
	struct range_index unit_ranges; /* values are offsets of unit DIEs */
	struct table units;
	struct table split_units; /* the skeletons whose files have been sought */
	enum package_state package;
	size_t units_passed;
	bool missing_split_told;
	struct inlined_calls inlined;
	bool checkpoints_sought;
	struct mapped_blob checkpoints; /* of the line tables */
};

/* Addresses here are the DWARF's own. */
struct debug_unit *debug_unit_at(struct debug_info *info, uint64_t address);
bool debug_unit_function_at(struct debug_unit *unit, uint64_t address, Dwarf_Die *function);

/* False if the DIE covers no code. */
bool die_index_add(struct die_index *index, Dwarf_Die *die);
void die_index_clear(struct die_index *index);
void inlined_calls_clear(struct inlined_calls *inlined);
