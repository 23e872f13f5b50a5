/*
 * A binary's DWARF, wherever it is shipped: in the file, in a separate or a dwz file, in split
 * units. Units and functions are found by address through sorted indexes, built as they are needed.
 * DIEs last until the binary is closed.
 */
#pragma once

#include <elfutils/libdw.h>

#include "debuginfo/binary.h"

struct debug_info;

struct debug_function {
	Dwarf_Die unit;	    /* the split unit where there is one, never its skeleton */
	Dwarf_Die function; /* the concrete DW_TAG_subprogram */
	uint64_t bias;	    /* as debug_info_bias */
};

struct source_frame {
	const char *function; /* the linkage name where there is one; it may be NULL */
	const char *file;
	uint32_t line;
};

/*
 * The DWARF that covers code or data at `address`, opened on first use; NULL if there is none.
 * The address matters only in the kernel, where each module has its own.
 */
struct debug_info *binary_debug_info(struct binary *binary, uint64_t address);
/* Whether DWARF was found for `address` and could not be read. */
bool binary_debug_info_is_damaged(struct binary *binary, uint64_t address);

/* As binary_tell_limit. */
void debug_info_tell_limit(const struct debug_info *info, const char *text);
Dwarf *debug_info_dwarf(const struct debug_info *info);
/* Add this to an address in the DWARF to get the binary's: the KASLR slide for vmlinux, else 0. */
uint64_t debug_info_bias(const struct debug_info *info);

/* These take the binary's addresses. */
bool debug_info_function_at(struct debug_info *info, uint64_t address,
			    struct debug_function *found);
/* The source position and the inlined calls around it, innermost first. Returns how many. */
size_t debug_info_frames_at(struct debug_info *info, uint64_t address, struct source_frame *frames,
			    size_t capacity);
/* Where the code was compiled, and so where its relative source paths start; NULL if unknown. */
const char *debug_info_directory_at(struct debug_info *info, uint64_t address);

/*
 * Steps through the compile and partial units, giving the split unit in place of a skeleton. Start
 * with `*cursor` NULL. Use this and not dwarf_get_units, which cannot open a split unit's file.
 */
bool debug_info_next_unit(struct debug_info *info, Dwarf_CU **cursor, Dwarf_Die *unit);
