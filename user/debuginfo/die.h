/* Small questions about DWARF entries. Attributes are inherited from origins and specifications. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

#include "debuginfo/type_graph.h"

/* Declares `child`, each child in turn. */
#define die_each_child(child, parent)                                                              \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) == 0 ? &child : NULL; more_;    \
	     more_ = dwarf_siblingof(&child, &child) == 0 ? &child : NULL)

static inline bool die_reference(Dwarf_Die *die, unsigned int name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static inline bool die_number(Dwarf_Die *die, unsigned int name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), number) == 0;
}

static inline const char *die_text(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline bool die_flag(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	return dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag) == 0 && flag;
}

/* The name that the symbol table has for it. */
static inline const char *die_symbol_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: dwarf_diename(die);
}

static inline bool die_is_record(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static inline enum language die_language(Dwarf_Die *die)
{
	Dwarf_Die unit;

	switch (dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case 0x2c: /* C17 */
		return LANGUAGE_C;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case 0x2a: /* C++17 */
	case 0x2b: /* C++20 */
		return LANGUAGE_CXX;
	case DW_LANG_Rust:
		return LANGUAGE_RUST;
	case DW_LANG_Go:
		return LANGUAGE_GO;
	default: /* also dwz's partial units, which state none */
		return LANGUAGE_OTHER;
	}
}

/* Go lists results among the parameters. */
static inline bool die_is_go_result(Dwarf_Die *parameter)
{
	return die_flag(parameter, DW_AT_variable_parameter);
}
