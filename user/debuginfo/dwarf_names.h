/* Qualified names of DWARF entries, and definitions by name. libdw knows no entry's parent. */
#pragma once

#include "debuginfo/debug_info.h"

struct dwarf_names;

struct dwarf_names *dwarf_names_create(struct debug_info *info);
void dwarf_names_destroy(struct dwarf_names *names);

/* "shop::Cart"; for an unnamed record, the name of its typedef; else NULL. The caller frees it. */
char *dwarf_names_qualify(struct dwarf_names *names, Dwarf_Die *die);
/*
 * The record with this qualified name, unless several of different sizes have it. The first call
 * passes over all units, up to a limit.
 */
bool dwarf_names_find_record(struct dwarf_names *names, const char *name, Dwarf_Die *record);
