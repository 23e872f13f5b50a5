/* The running kernel's symbols: asked for where it answers, and else from all of kallsyms. */
#pragma once

#include "debuginfo/asked_symbols.h"
#include "debuginfo/kallsyms.h"

struct kernel_symbols {
	const struct finder *finder;
	struct asked_symbols *asked; /* NULL where the lists serve */
	struct kallsyms lists[KALLSYMS_PARTS];
	bool is_mapped[KALLSYMS_PARTS];
};

void kernel_symbols_open(struct kernel_symbols *symbols, const struct finder *finder);
void kernel_symbols_close(struct kernel_symbols *symbols);
void kernel_symbols_trim(struct kernel_symbols *symbols);

/* Each is the kernel's case of one in binary.h. */
void kernel_symbols_expect_code(struct kernel_symbols *symbols, uint64_t address);
void kernel_symbols_expect_targets(struct kernel_symbols *symbols, const uint64_t *addresses,
				   size_t count);
bool kernel_symbols_function_at(struct kernel_symbols *symbols, uint64_t address,
				struct symbol *function);
bool kernel_symbols_object_at(struct kernel_symbols *symbols, uint64_t address,
			      struct symbol *object);
bool kernel_symbols_named(struct kernel_symbols *symbols, const char *name, struct symbol *symbol);
size_t kernel_symbols_ranges(struct kernel_symbols *symbols, uint64_t address,
			     struct address_range *ranges, size_t capacity);
