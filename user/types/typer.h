/*
 * Code location -> type, field and variable, from DWARF or the kernel's BTF. Nothing here fails: an
 * access that cannot be typed gets a reason. What a typer returns lasts until it is destroyed.
 */
#pragma once

#include "debuginfo/binary.h"
#include "insn/function.h"

struct typer;
struct typed_function;

/* Nested members are flattened, in order, after the one that holds them. */
struct layout_member {
	const char *path; /* "box.high.y", "slots[].key" */
	const char *type_name;
	uint64_t offset, bytes;	       /* inside an array, those of its first element */
	uint8_t depth;		       /* 0 for a direct member */
	uint8_t bit_offset, bit_count; /* from `offset`; 0 bits unless it is a bit-field */
};

struct type_layout {
	const char *name;
	uint64_t bytes;
	uint32_t hash; /* keeps two types of one name apart */
	uint32_t member_count;
	const struct layout_member *members;
};

struct typed_access {
	const struct type_layout *type; /* NULL exactly when `miss` is set */
	uint64_t offset;		/* inside an array, in its first element */
	const char *field;		/* NULL for a scalar, or where the member is not known */
	const char *variable;		/* that is accessed, or points there; it may be NULL */
	const char *via;		/* the field or global that held the pointer, or NULL */
	enum type_miss miss;
	bool is_from_btf;
};

/* The binary's addresses of the lowest and the highest byte that samples fell on. */
struct data_range {
	uint64_t low, high;
};

/* The binary must outlive the typer. */
struct typer *typer_create(struct binary *binary);
void typer_destroy(struct typer *typer);

/*
 * Prepares to type the accesses of a function, which must outlive the result. The analysis runs
 * once, at the first access that needs it, and serves all the others.
 */
struct typed_function *typed_function_create(struct typer *typer, const struct function *function);
void typed_function_destroy(struct typed_function *typed);

/* `insn` is the accessing instruction, one of the function's. `data` may be NULL. */
struct typed_access typed_function_access(struct typed_function *typed, const struct insn *insn,
					  const struct data_range *data);
/* Whether an access has taken the analysis. */
bool typed_function_is_solved(const struct typed_function *typed);
/* What `data` adds to an access that has no type. It takes no data flow. */
void typed_function_add_range(struct typed_function *typed, const struct insn *insn,
			      const struct data_range *data, struct typed_access *access);
/* Lines of text that tell how that access got its type, or why it has none. The caller frees it. */
char *typed_function_explain(struct typed_function *typed, const struct insn *insn,
			     const struct data_range *data);
