/* Global, static and thread-local variables by address, from indexes made one unit at a time. */
#pragma once

#include "debuginfo/variables.h"

struct dwarf_globals;

struct global_query {
	uint64_t address; /* the binary's, or an offset in the TLS segment */
	bool is_thread_local;
};

struct dwarf_globals *dwarf_globals_create(struct debug_info *info, struct dwarf_types *types);
void dwarf_globals_destroy(struct dwarf_globals *globals);

/* The variable that `unit` defines around that address. */
bool dwarf_global_in_unit(struct dwarf_globals *globals, Dwarf_Die *unit, struct global_query query,
			  struct object *object);
/* The variable that `unit` declares under this symbol name. Its address is left alone. */
bool dwarf_global_declared(struct dwarf_globals *globals, Dwarf_Die *unit, const char *symbol,
			   struct object *object);
/* The variable that starts at that address. Reads more units until it is found, up to a limit. */
bool dwarf_global_anywhere(struct dwarf_globals *globals, struct global_query query,
			   const char *symbol, struct object *object);
