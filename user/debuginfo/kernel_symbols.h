/*
 * The running kernel's symbols, asked for through the finder as addresses come up, and remembered
 * until the close. Their names live as long. Against a list of all: 0.08 s less, and 3 MiB.
 */
#pragma once

#include "debuginfo/binary.h"

struct kernel_symbols;

/* Borrows `finder`. If that hides the kernel's addresses, no symbol is ever found. */
struct kernel_symbols *kernel_symbols_open(const struct finder *finder);
void kernel_symbols_close(struct kernel_symbols *symbols);

/* Asks for many at once, which spares the calls below a question each. */
void kernel_symbols_prefetch(struct kernel_symbols *symbols, const uint64_t *addresses,
			     size_t count);
bool kernel_symbols_function_at(struct kernel_symbols *symbols, uint64_t address,
				struct symbol *function);
bool kernel_symbols_object_at(struct kernel_symbols *symbols, uint64_t address,
			      struct symbol *object);
bool kernel_symbols_named(struct kernel_symbols *symbols, const char *name, struct symbol *symbol);
/* As binary_function_ranges, of the parts that have been asked about. */
size_t kernel_symbols_ranges(struct kernel_symbols *symbols, uint64_t address,
			     struct code_range *ranges, size_t capacity);
