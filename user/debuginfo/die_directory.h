/*
 * Entries by a key, as a pass over all units finds them. Once that is complete it is offered as a
 * blob, so that a later job maps it and makes no pass.
 */
#pragma once

#include "debuginfo/blob.h"
#include "debuginfo/debug_info.h"
#include "util/table.h"

struct directory_entry {
	uint64_t key;

	Dwarf_Die die;
	bool is_ambiguous;
};

struct die_directory {
	struct debug_info *info;
	const char *subject;
	struct table found; /* of struct directory_entry; the pass adds to it */
	bool is_complete;
	bool was_sought;
	struct mapped_blob listed;
};

/* `subject` tells it from the other directories of that debug info. */
struct die_directory die_directory_of(struct debug_info *info, const char *subject);
void die_directory_clear(struct die_directory *directory);
/* Call it before each look at the other members. */
void die_directory_load(struct die_directory *directory);
/* Whether it would be kept, so that a pass should not stop early. */
bool die_directory_is_wanted(const struct die_directory *directory);
/* Ends a pass that has seen all units. */
void die_directory_complete(struct die_directory *directory);
/* False if there is none, or it is ambiguous. */
bool die_directory_find(const struct die_directory *directory, uint64_t key, Dwarf_Die *die);
