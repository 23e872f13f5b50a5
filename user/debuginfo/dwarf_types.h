/* Reads the type graph from DWARF. */
#pragma once

#include "debuginfo/debug_info.h"
#include "debuginfo/type_graph.h"

struct dwarf_types;

/* The types go into `pool`, and may be used only while this reader lives. */
struct dwarf_types *dwarf_types_create(struct debug_info *info, struct type_pool *pool);
void dwarf_types_destroy(struct dwarf_types *types);

/* The type of a variable, parameter or member. Never NULL: void if it cannot be read. */
struct type *dwarf_type_of(struct dwarf_types *types, Dwarf_Die *die);
/* The TYPE_FUNCTION of a subprogram. */
struct type *dwarf_prototype_of(struct dwarf_types *types, Dwarf_Die *function);
/* Whether the compiler says that it has dropped some of its parameters, or its result. */
bool dwarf_is_rewritten(Dwarf_Die *function);
/* NULL if there is none. It may cost a pass over all units. */
struct type *dwarf_record_named(struct dwarf_types *types, const char *name);
/* Appends the classes derived from `base` that `unit` may use with no definition of its own. */
void dwarf_heirs(struct dwarf_types *types, Dwarf_Die *unit, struct type *base,
		 container_list *containers);
/* Appends the records of `unit` that hold a `part`. */
void dwarf_containers(struct dwarf_types *types, Dwarf_Die *unit, struct type *part,
		      container_list *containers);
/* Whether `unit` declares an array of these records. */
bool dwarf_has_array_of(struct dwarf_types *types, Dwarf_Die *unit, struct type *element);
/* The element of the Fortran array that this is the descriptor of; NULL for any other type. */
struct type *type_described(struct type *type);
