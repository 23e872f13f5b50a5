#include "debuginfo/kernel_symbols.h"

void kernel_symbols_open(struct kernel_symbols *symbols, const struct finder *finder)
{
	*symbols = (struct kernel_symbols){ .finder = finder, .asked = asked_symbols_open(finder) };
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
	asked_symbols_close(symbols->asked);
	for (int i = 0; i < KALLSYMS_PARTS; i++)
		kallsyms_unmap(&symbols->lists[i]);
}

void kernel_symbols_trim(struct kernel_symbols *symbols)
{
	for (int i = 0; i < KALLSYMS_PARTS; i++)
		kallsyms_trim(&symbols->lists[i]);
}

static struct symbol_table *list_of(struct kernel_symbols *symbols, enum kallsyms_part which)
{
	const struct finder *finder = symbols->finder;

	if (!symbols->is_mapped[which])
		kallsyms_map(&symbols->lists[which],
			     finder->open(finder->context, PLACE_KERNEL_SYMBOLS, which, ""));
	symbols->is_mapped[which] = true;
	return &symbols->lists[which].table;
}

/* Empty until some code is expected there: the kernel must print all of kallsyms for it. */
static struct symbol_table *loaded_list(struct kernel_symbols *symbols)
{
	return &symbols->lists[KALLSYMS_LOADED].table;
}

static struct symbol_table *list_around(struct kernel_symbols *symbols, enum symbol_kind kind,
					uint64_t address)
{
	struct symbol symbol;

	return symbol_table_at(loaded_list(symbols), kind, address, &symbol)
		       ? loaded_list(symbols)
		       : list_of(symbols, KALLSYMS_CORE);
}

void kernel_symbols_expect_code(struct kernel_symbols *symbols, uint64_t address)
{
	struct symbol function;

	if (!symbols->asked && !kernel_symbols_function_at(symbols, address, &function))
		list_of(symbols, KALLSYMS_LOADED);
}

void kernel_symbols_expect_targets(struct kernel_symbols *symbols, const uint64_t *addresses,
				   size_t count)
{
	if (symbols->asked)
		asked_symbols_expect(symbols->asked, addresses, count);
}

bool kernel_symbols_function_at(struct kernel_symbols *symbols, uint64_t address,
				struct symbol *function)
{
	if (symbols->asked)
		return asked_function_at(symbols->asked, address, function);
	return symbol_table_at(list_around(symbols, SYMBOL_FUNCTION, address), SYMBOL_FUNCTION,
			       address, function);
}

bool kernel_symbols_object_at(struct kernel_symbols *symbols, uint64_t address,
			      struct symbol *object)
{
	if (symbols->asked)
		return asked_object_at(symbols->asked, address, object);
	return symbol_table_at(list_around(symbols, SYMBOL_OBJECT, address), SYMBOL_OBJECT, address,
			       object);
}

bool kernel_symbols_named(struct kernel_symbols *symbols, const char *name, struct symbol *symbol)
{
	if (symbols->asked)
		return asked_symbol_named(symbols->asked, name, symbol);
	return symbol_table_named(list_of(symbols, KALLSYMS_CORE), name, symbol) ||
	       symbol_table_named(loaded_list(symbols), name, symbol);
}

size_t kernel_symbols_ranges(struct kernel_symbols *symbols, uint64_t address,
			     struct address_range *ranges, size_t capacity)
{
	if (symbols->asked)
		return asked_function_ranges(symbols->asked, address, ranges, capacity);
	return symbol_table_ranges(list_around(symbols, SYMBOL_FUNCTION, address), address, ranges,
				   capacity);
}
