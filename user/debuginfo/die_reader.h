/*
 * Steps through DWARF entries and finds their attributes, several times faster than libdw, which
 * takes a lock and searches a hash table for each step. libdw still finds units and reads values,
 * and does it all for split units. What is learnt of units is global, so only one thread may call.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* 0 if the entry is damaged. */
int die_tag(Dwarf_Die *die);
/* The result may be the same object as the argument. */
bool die_child(Dwarf_Die *die, Dwarf_Die *child);
bool die_sibling(Dwarf_Die *die, Dwarf_Die *sibling);
/* Of the entry itself. Returns `attribute`, or NULL. */
Dwarf_Attribute *die_own_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Attribute *attribute);
/* Also of its origins and specifications. */
Dwarf_Attribute *die_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Attribute *attribute);

/* Call it when any Dwarf is closed. */
void die_reader_forget(void);
