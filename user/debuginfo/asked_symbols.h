/*
 * The kernel's symbols, asked for by address as the need arises. A run touches about one in a
 * hundred, and listing them all costs the kernel a tenth of a second.
 */
#pragma once

#include "debuginfo/binary.h"

struct asked_symbols;

/* NULL if this kernel, or this finder, answers no questions. */
struct asked_symbols *asked_symbols_open(const struct finder *finder);
void asked_symbols_close(struct asked_symbols *symbols);

/* Asks for many at once, which spares the calls below a question each. */
void asked_symbols_expect(struct asked_symbols *symbols, const uint64_t *addresses, size_t count);
bool asked_function_at(struct asked_symbols *symbols, uint64_t address, struct symbol *function);
bool asked_object_at(struct asked_symbols *symbols, uint64_t address, struct symbol *object);
bool asked_symbol_named(struct asked_symbols *symbols, const char *name, struct symbol *symbol);
/* As binary_function_ranges, of the parts that have been asked about. */
size_t asked_function_ranges(struct asked_symbols *symbols, uint64_t address,
			     struct address_range *ranges, size_t capacity);
