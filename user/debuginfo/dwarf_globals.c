#include "debuginfo/dwarf_globals.h"

#include <string.h>
#include <xxhash.h>

#include "debuginfo/die.h"
#include "debuginfo/die_directory.h"
#include "util/bisect.h"
#include "util/table.h"

enum {
	SCAN_MAX_ENTRIES = 2 << 20
};

#define THREAD_LOCAL_KEY (1ULL << 62)

/* Definitions are filed by address, and declarations by the hash of their symbol name. */
struct unit_index {
	void *unit;

	VEC(struct directory_entry) definitions; /* sorted */
	struct table declarations;
};

struct dwarf_globals {
	struct debug_info *info;
	struct dwarf_types *types;
	struct table units;
	struct die_directory everywhere; /* definitions, from the units before `cursor` */
	Dwarf_CU *cursor;
	size_t budget; /* of entries, for the rest of that pass */
};

struct scan {
	struct dwarf_globals *globals;
	struct unit_index *index; /* NULL in the pass over all units */
	size_t budget;
};

struct dwarf_globals *dwarf_globals_create(struct debug_info *info, struct dwarf_types *types)
{
	return mem_new(struct dwarf_globals, .info = info, .types = types,
		       .units = TABLE(struct unit_index, definitions),
		       .everywhere = die_directory_of(info, "globals"), .budget = SCAN_MAX_ENTRIES);
}

void dwarf_globals_destroy(struct dwarf_globals *globals)
{
	if (!globals)
		return;
	table_each(struct unit_index, index, &globals->units) {
		vec_free(&index->definitions);
		table_clear(&index->declarations);
	}
	table_clear(&globals->units);
	die_directory_clear(&globals->everywhere);
	free(globals);
}

static uint64_t key_of(const struct dwarf_globals *globals, struct global_query query)
{
	return query.is_thread_local ? query.address | THREAD_LOCAL_KEY
				     : query.address - debug_info_bias(globals->info);
}

static uint64_t name_key(const char *symbol)
{
	return XXH3_64bits(symbol, strcspn(symbol, "@"));
}

static void add_variable(struct scan *scan, Dwarf_Die *die, int depth)
{
	struct directory_entry entry = { .die = *die };
	bool is_thread_local;
	const char *symbol;

	if (variable_static_address(die, &entry.key, &is_thread_local)) {
		entry.key |= is_thread_local ? THREAD_LOCAL_KEY : 0;
		if (scan->index)
			vec_push(&scan->index->definitions, entry);
		else
			table_intern(&scan->globals->everywhere.found, &entry);
	} else if ((scan->index || (depth == 0 && !die_has(die, DW_AT_declaration))) &&
		   (symbol = die_symbol_name(die))) {
		/* clang gives arm64's thread-local variables no location. */
		entry.key = name_key(symbol);
		table_intern(scan->index ? &scan->index->declarations
					 : &scan->globals->everywhere.found,
			     &entry);
	}
}

static void scan_scope(struct scan *scan, Dwarf_Die *scope, int depth)
{
	if (depth > TYPE_MAX_DEPTH)
		return;
	die_each_child(child, scope)
	{
		int tag = die_tag(&child);
		Dwarf_Die imported;

		if (!scan->budget)
			return;
		if (!--scan->budget)
			debug_info_tell_limit(
				scan->globals->info,
				"its debug info is too large to search in full for global variables, so some stay unnamed-data");
		if (tag == DW_TAG_variable)
			add_variable(scan, &child, depth);
		else if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
			 (tag == DW_TAG_subprogram && !scan->index))
			scan_scope(scan, &child, depth + 1);
		else if (tag == DW_TAG_imported_unit && scan->index &&
			 die_reference(&child, DW_AT_import, &imported))
			scan_scope(scan, &imported, depth + 1);
	}
}

static int compare_entries(const void *a, const void *b)
{
	return compare_numbers(((const struct directory_entry *)a)->key,
			       ((const struct directory_entry *)b)->key);
}

static const struct unit_index *index_of(struct dwarf_globals *globals, Dwarf_Die *unit)
{
	bool added;
	struct unit_index *index = table_put(&globals->units, &unit->addr, &added);

	if (added) {
		index->declarations = TABLE(struct directory_entry, die);
		scan_scope(&(struct scan){ globals, index, SCAN_MAX_ENTRIES }, unit, 0);
		vec_sort(&index->definitions, compare_entries);
	}
	return index;
}

static void describe(struct dwarf_globals *globals, Dwarf_Die die, struct object *object)
{
	object->name = die_name(&die);
	object->type = type_definition(dwarf_type_of(globals->types, &die));
	object->bytes = object->type->bytes;
}

bool dwarf_global_in_unit(struct dwarf_globals *globals, Dwarf_Die *unit, struct global_query query,
			  struct object *object)
{
	const struct unit_index *index = index_of(globals, unit);
	uint64_t key = key_of(globals, query);
	size_t low = bisect(at, index->definitions.count, index->definitions.items[at].key <= key);
	const struct directory_entry *entry;

	if (!low)
		return false;
	entry = &index->definitions.items[low - 1];
	describe(globals, entry->die, object);
	object->address = query.address - (key - entry->key);
	return key - entry->key < object->bytes;
}

bool dwarf_global_declared(struct dwarf_globals *globals, Dwarf_Die *unit, const char *symbol,
			   struct object *object)
{
	uint64_t key = name_key(symbol);
	const struct directory_entry *entry =
		table_find(&index_of(globals, unit)->declarations, &key);

	if (entry)
		describe(globals, entry->die, object);
	return entry;
}

static void scan_next_unit(struct dwarf_globals *globals)
{
	struct scan scan = { .globals = globals, .budget = globals->budget };
	Dwarf_Die unit;

	if (scan.budget && debug_info_next_unit(globals->info, &globals->cursor, &unit))
		scan_scope(&scan, &unit, 0);
	else
		die_directory_complete(&globals->everywhere);
	globals->budget = scan.budget;
}

bool dwarf_global_anywhere(struct dwarf_globals *globals, struct global_query query,
			   const char *symbol, struct object *object)
{
	struct die_directory *all = &globals->everywhere;
	uint64_t key = key_of(globals, query),
		 name = query.is_thread_local ? name_key(symbol) : key;
	Dwarf_Die die;

	die_directory_load(all);
	while (die_directory_is_wanted(all) && !all->is_complete)
		scan_next_unit(globals);
	while (!die_directory_find(all, key, &die) && !die_directory_find(all, name, &die)) {
		if (all->is_complete)
			return false;
		scan_next_unit(globals);
	}
	describe(globals, die, object);
	object->address = query.address;
	return true;
}
