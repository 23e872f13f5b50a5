/* An ELF file's symbols, sorted by address. Their names point into the file. */
#pragma once

#include "debuginfo/binary.h"
#include "debuginfo/blob.h"
#include "util/vec.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_OBJECT,
	SYMBOL_TLS,
	SYMBOL_KINDS,
};

struct symbol_entry {
	uint64_t address;
	uint32_t bytes;
	uint32_t name; /* in `strings`; while the index is built, the symbol's number */
};

/* The addresses of a function and of a cold part of it, either way round. */
struct part_link {
	uint64_t from, to;
};

typedef VEC(struct part_link) part_links; /* sorted */

/* A zeroed table is empty. Each index is built at its first use, unless a blob has them all. */
struct symbol_table {
	const struct elf_file *file;
	Elf_Data *symbols;
	const char *strings; /* the last byte is 0 */
	size_t string_bytes;
	bool is_indexed[SYMBOL_KINDS], cold_parts_known;
	VEC(struct symbol_entry) entries[SYMBOL_KINDS];
	part_links to_cold_parts, to_functions;
	struct mapped_blob kept; /* if it has bytes, the lists above lie in it */
};

/* Reads the SHT_SYMTAB or SHT_DYNSYM of `file`, which must outlive the table. False if absent. */
bool symbol_table_read(struct symbol_table *table, const struct elf_file *file, uint32_t type,
		       const struct finder *finder);
void symbol_table_clear(struct symbol_table *table);

bool symbol_table_at(struct symbol_table *table, enum symbol_kind kind, uint64_t address,
		     struct symbol *symbol);
bool symbol_table_named(const struct symbol_table *table, const char *name, struct symbol *symbol);
/* As binary_function_names. */
size_t symbol_table_names(struct symbol_table *table, uint64_t entry, const char **names,
			  size_t capacity);
/* As binary_function_ranges. */
size_t symbol_table_ranges(struct symbol_table *table, uint64_t address, struct code_range *ranges,
			   size_t capacity);
