/*
 * What a binary declares: the variables of its functions, prototypes and globals. It answers from
 * DWARF, and for a kernel that has none from BTF. Types last until the catalog is destroyed.
 */
#pragma once

#include "debuginfo/dwarf_globals.h"

struct catalog;
struct dwarf_source;

/* The declarations in force in one function. */
struct scope {
	struct catalog *catalog;
	struct binary *binary;
	struct dwarf_source *dwarf; /* NULL without DWARF */
	struct btf_types *btf;	    /* set only in its place */
	Dwarf_Die unit;		    /* zeroed unless the function has an entry in the DWARF */
	enum language language;
	struct type *prototype; /* it may be NULL */
	struct variables variables;
	VEC(struct type *) elements; /* the records that its code is seen to step through */
	bool is_folded;		     /* its code is another function's as well */
};

struct catalog *catalog_create(struct binary *binary);
void catalog_destroy(struct catalog *catalog);
/* The running kernel's own BTF; NULL for any other binary. */
struct btf_types *catalog_kernel_btf(struct catalog *catalog);

/* No program declares these. */
struct type *catalog_jump_entry(struct catalog *catalog, uint32_t bytes);
struct type *catalog_function_pointer(struct catalog *catalog);

/* For `code`, in the function that starts at `address`. With no debug info, it knows nothing. */
void scope_open(struct scope *scope, struct catalog *catalog, uint64_t address,
		struct code_range code);
void scope_close(struct scope *scope);

static inline bool scope_has_function(const struct scope *scope)
{
	return scope->unit.addr || scope->btf;
}

/* The prototype behind a direct call, or a call through the GOT with `target` 0; or NULL. */
struct type *scope_callee(struct scope *scope, uint64_t return_address, uint64_t target);
/* The variable that holds this address. */
bool scope_global_at(struct scope *scope, struct global_query query, struct object *object);
/* A variable of another binary, as this function's unit declares it. */
bool scope_global_named(struct scope *scope, const char *symbol, struct object *object);
/* NULL if there is none. With DWARF it may cost a pass over all units. */
struct type *scope_record_named(struct scope *scope, const char *name);
/*
 * The records that hold a `part`, not in an array: this function's unit's, or all of BTF's.
 * `with_heirs` adds the derived classes of other units, and may cost a pass over them.
 */
const container_list *scope_containers(struct scope *scope, struct type *part, bool with_heirs);
/* Whether the function has been noted to use an array of these records, or its unit declares one.
 */
bool scope_has_arrays_of(struct scope *scope, struct type *element);
void scope_note_array(struct scope *scope, struct type *element);
