/* An ELF file's symbols, sorted by address. Their names point into the file. */
#pragma once

#include "debuginfo/binary.h"
#include "debuginfo/elf_file.h"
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
	uint32_t name;	/* in `strings` */
	uint32_t group; /* its source file's symbol, or 0 */
	uint32_t rank;	/* of the names at one address, the highest is shown */
};

struct cold_part {
	uint64_t function;
	struct code_range range;
};

/* A zeroed table is empty. */
struct symbol_table {
	VEC(struct symbol_entry) entries[SYMBOL_KINDS];
	const char *strings; /* the last byte is 0 */
	size_t string_bytes;
	bool cold_parts_known;
	VEC(struct cold_part) cold_parts;
};

/* Reads the SHT_SYMTAB or SHT_DYNSYM of `file`, which must outlive the table. False if absent. */
bool symbol_table_read(struct symbol_table *table, const struct elf_file *file, uint32_t type);
void symbol_table_clear(struct symbol_table *table);

bool symbol_table_at(const struct symbol_table *table, enum symbol_kind kind, uint64_t address,
		     struct symbol *symbol);
bool symbol_table_named(const struct symbol_table *table, const char *name, struct symbol *symbol);
/* As binary_function_ranges. */
size_t symbol_table_ranges(struct symbol_table *table, uint64_t address, struct code_range *ranges,
			   size_t capacity);
