/*
 * Function bounds that survive stripping: those of .eh_frame, and of Go's own table. Both are
 * searched where they lie.
 */
#pragma once

#include "debuginfo/binary.h"
#include "debuginfo/elf_file.h"

struct unwind_table;

/* `file` must outlive it. */
struct unwind_table *unwind_table_open(const struct elf_file *file);
void unwind_table_close(struct unwind_table *table);
/* Only Go's functions have names. */
bool unwind_table_function_at(const struct unwind_table *table, uint64_t address,
			      struct symbol *function);
bool unwind_table_has_names(const struct unwind_table *table);
