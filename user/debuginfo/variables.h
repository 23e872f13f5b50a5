/* Where a function's variables are at each address, inlined scopes included, and what it calls. */
#pragma once

#include "debuginfo/btf_types.h"
#include "debuginfo/dwarf_types.h"

enum {
	/* In place of a DWARF register number: the canonical frame address. */
	LOCATION_BASE_CFA = 0xffff,
};

enum location_form {
	LOCATION_VALUE,	      /* the variable is base + offset */
	LOCATION_ENTRY_VALUE, /* likewise, with the base as it was at the function's entry */
	LOCATION_MEMORY,      /* it is stored at base + offset */
	LOCATION_INDIRECT,    /* its address is stored at base + offset */
};

/* A variable, or a piece of one, over a range of code. */
struct location {
	uint64_t start, end; /* the binary's addresses; equal for one instant before `start` */
	const char *name;
	struct type *type;
	int64_t offset;
	uint32_t piece_offset, piece_bytes; /* 0 bytes for the whole variable */
	uint16_t base;			    /* a DWARF register number */
	uint8_t form;			    /* enum location_form */
};

struct call_site {
	uint64_t return_address;
	Dwarf_Die callee;
};

typedef VEC(struct object) object_list;

struct variables {
	VEC(struct location) locations; /* outer scopes before the ones inside them */
	VEC(struct call_site) calls;	/* in address order */
	object_list statics, thread_statics;
	object_list heap_arrays; /* Fortran's with no location, by the type of an element */
	bool is_cut;		 /* a limit left some out */
};

/* Reads those that are in scope somewhere in `code`. */
void variables_read(struct variables *variables, struct dwarf_types *types,
		    struct debug_function *function, struct code_range code);
void variables_clear(struct variables *variables);
/* The callee's declaration, if the compiler recorded this call; else NULL. */
Dwarf_Die *variables_callee(const struct variables *variables, uint64_t return_address);

/* Where a variable of static storage is: a DWARF address, or an offset in the TLS segment. */
bool variable_static_address(Dwarf_Die *variable, uint64_t *address, bool *is_thread_local);
