/* Small questions about DWARF entries. Attributes are inherited from origins and specifications. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

#include "debuginfo/die_reader.h"
#include "debuginfo/type_graph.h"

/* Declares `child`, each child in turn. */
#define die_each_child(child, parent)                                                              \
	for (Dwarf_Die child, *more_ = die_child(parent, &child) ? &child : NULL; more_;           \
	     more_ = die_sibling(&child, &child) ? &child : NULL)

/* This one is not inherited. */
static inline bool die_has(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return die_own_attribute(die, name, &attribute);
}

static inline bool die_reference(Dwarf_Die *die, unsigned int name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(die_attribute(die, name, &attribute), target);
}

static inline bool die_number(Dwarf_Die *die, unsigned int name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(die_attribute(die, name, &attribute), number) == 0;
}

static inline const char *die_text(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(die_attribute(die, name, &attribute));
}

static inline const char *die_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_name);
}

static inline bool die_flag(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	return dwarf_formflag(die_attribute(die, name, &attribute), &flag) == 0 && flag;
}

/* The name that the symbol table has for it. */
static inline const char *die_symbol_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_name(die);
}

static inline bool tag_is_record(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static inline bool die_is_record(Dwarf_Die *die)
{
	return tag_is_record(die_tag(die));
}

static inline enum language die_language(Dwarf_Die *die)
{
	Dwarf_Word language = 0;
	Dwarf_Die unit;

	if (dwarf_diecu(die, &unit, NULL, NULL))
		die_number(&unit, DW_AT_language, &language);
	switch (language) {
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
	case DW_LANG_Fortran77:
	case DW_LANG_Fortran90:
	case DW_LANG_Fortran95:
	case DW_LANG_Fortran03:
	case DW_LANG_Fortran08:
	case 0x2d: /* Fortran 2018 */
		return LANGUAGE_FORTRAN;
	default: /* also dwz's partial units, which state none */
		return LANGUAGE_OTHER;
	}
}

/* Go lists results among the parameters. */
static inline bool die_is_go_result(Dwarf_Die *parameter)
{
	return die_flag(parameter, DW_AT_variable_parameter);
}
