/*
 * The types of a program, the same whether DWARF or BTF describes them. Qualifiers and the typedefs
 * of aggregates are looked through. Members and qualified names are read on first use.
 *
 * The input is untrusted: a type may hold itself, so whoever descends must bound the descent.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

enum type_kind {
	TYPE_VOID, /* also what cannot be read */
	TYPE_INTEGER,
	TYPE_FLOAT,
	TYPE_POINTER, /* also a reference */
	TYPE_ARRAY,
	TYPE_RECORD, /* a struct, class or union, or a Rust enum */
	TYPE_FUNCTION,
};

enum language {
	LANGUAGE_C,
	LANGUAGE_CXX,
	LANGUAGE_RUST,
	LANGUAGE_GO,
	LANGUAGE_FORTRAN,
	LANGUAGE_OTHER,
};

enum {
	TYPE_MAX_DEPTH = 24,
	TYPE_MAX_MEMBERS = 8192,
};

#define TYPE_MAX_BYTES (1ULL << 40)

enum {
	BIT_FIELD_MAX_BYTES = 17, /* 128 bits that start inside a byte */
};

/* Of a record; or a parameter of a function. */
struct member {
	const char *name; /* NULL for a base class, or an anonymous struct or union */
	struct type *type;
	uint64_t offset;
	uint64_t reach; /* neither it nor an earlier member has a byte from this offset on */
	uint8_t bit_offset, bit_count; /* from `offset`; 0 bits unless it is a bit-field */
	bool overlaps;		       /* it is one of several alternatives */
};

typedef VEC(struct member) member_list;

/* What a format supplies on demand. */
struct type_reader {
	void (*read_members)(struct type *type, member_list *members);
	/* With its namespaces; for an unnamed record, its typedef. The caller frees it. */
	char *(*qualified_name)(struct type *type);
	/* Of a declaration: NULL if there is none, or several that differ. */
	struct type *(*find_definition)(struct type *type);
};

struct type {
	enum type_kind kind;
	enum language language;
	const char *short_name; /* it may be NULL */
	const char *keyword;	/* "struct", "class", "union", "enum", or NULL */
	uint64_t bytes;		/* 0 for a declaration, and for an array of no fixed length */
	struct type *target;	/* the pointee, element or result; never NULL for those kinds */
	bool is_declaration, is_reference;
	bool has_standard_call; /* of a function: its arguments are where the ABI puts them */

	/* The rest belongs to the graph and its readers. */
	struct type_pool *pool;
	const struct type_reader *reader;
	void *source;
	uint64_t source_id;
	const char *name, *alias;
	struct type *definition, *pointer;
	member_list members;
	uint32_t shape_hash;
	bool has_members, has_ordered_members;
	bool has_sought_link, links_to_itself;
};

/* Owns types and their names. A zeroed one is empty. */
struct type_pool {
	VEC(struct type *) types;
	VEC(char *) texts;
	struct type *void_type;
};

void type_pool_clear(struct type_pool *pool);
struct type *type_pool_add(struct type_pool *pool, const struct type *model);
struct type *type_void(struct type_pool *pool);

struct type *type_pointer_to(struct type *target);
/* A `count` of 0 is no fixed length. */
struct type *type_array_of(struct type *element, uint64_t count);
/* What a typedef stands for. Only a scalar takes the new name. */
struct type *type_renamed(struct type *type, const char *name);

/* "struct order", "account_t", "class shop::Cart", "char *". */
const char *type_name(struct type *type);
const member_list *type_members(struct type *type);
/* A stretch of them, with all that a word at `offset` may touch. */
member_list type_members_near(struct type *type, int64_t offset);
/* A declaration's definition, which may cost a pass over all units; else the type itself. */
struct type *type_definition(struct type *type);
/* Whether they are one type, though they may come from different units. */
bool type_same(struct type *a, struct type *b);

/* The innermost element of an array; else the type itself. */
static inline struct type *type_element(struct type *type)
{
	while (type->kind == TYPE_ARRAY)
		type = type->target;
	return type;
}

static inline bool type_is_scalar(const struct type *type)
{
	return type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT || type->kind == TYPE_POINTER;
}

static inline bool type_is_byte(const struct type *type)
{
	return type->kind == TYPE_INTEGER && type->bytes == 1;
}

/* Of a control byte of Rust's hash table, the type of the buckets that lie before it; else NULL. */
static inline struct type *type_buckets(const struct type *type)
{
	return type->kind == TYPE_INTEGER ? type->target : NULL;
}

/* What a pointer to data points to; NULL for any other type, and for void *. */
static inline struct type *type_pointee(const struct type *type)
{
	if (!type || type->kind != TYPE_POINTER)
		return NULL;
	return type->target->kind == TYPE_VOID || type->target->kind == TYPE_FUNCTION
		       ? NULL
		       : type->target;
}

/* A record, and the offset of a member or base class of some other type in it. */
struct container {
	struct type *type;
	uint64_t offset;
};

enum {
	CONTAINERS_MAX = 32 /* a type with more says nothing of what holds it, so a list may end
			       after that */
};

typedef VEC(struct container) container_list;
