#include "debuginfo/catalog.h"

#include <string.h>

#include "debuginfo/demangle.h"
#include "debuginfo/die.h"
#include "debuginfo/folding.h"
#include "util/scope.h"
#include "util/table.h"

struct dwarf_source {
	struct debug_info *info;
	struct dwarf_types *types;
	struct dwarf_globals *globals;
	struct die_directory functions;
};

struct btf_source {
	char *module; /* "" for the kernel itself */
	struct btf_types *types;
};

struct known_containers {
	void *unit;
	struct type *part;

	container_list containers;
	bool has_array, has_heirs;
};

struct catalog {
	struct table containers;
	struct binary *binary;
	struct type_pool pool;
	struct type *function;
	struct type *jump_entries[8];	    /* by size */
	VEC(struct dwarf_source *) dwarves; /* several only for a kernel with modules */
	VEC(struct btf_source) btfs;
};

struct catalog *catalog_create(struct binary *binary)
{
	return mem_new(struct catalog, .binary = binary,
		       .containers = TABLE(struct known_containers, containers));
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	vec_each(source, &catalog->dwarves) {
		dwarf_globals_destroy((*source)->globals);
		dwarf_types_destroy((*source)->types);
		die_directory_clear(&(*source)->functions);
		free(*source);
	}
	vec_each(source, &catalog->btfs) {
		btf_types_destroy(source->types);
		free(source->module);
	}
	table_each(struct known_containers, known, &catalog->containers)
		vec_free(&known->containers);
	table_clear(&catalog->containers);
	vec_free(&catalog->dwarves);
	vec_free(&catalog->btfs);
	type_pool_clear(&catalog->pool);
	free(catalog);
}

static struct dwarf_source *dwarf_at(struct catalog *catalog, uint64_t address)
{
	struct debug_info *info = binary_debug_info(catalog->binary, address);
	struct dwarf_source *source;

	if (!info)
		return NULL;
	vec_each(known, &catalog->dwarves) {
		if ((*known)->info == info)
			return *known;
	}
	source = mem_alloc(1, sizeof(*source));
	source->info = info;
	source->types = dwarf_types_create(info, &catalog->pool);
	source->globals = dwarf_globals_create(info, source->types);
	source->functions = die_directory_of(info, "functions");
	vec_push(&catalog->dwarves, source);
	return source;
}

static struct btf_types *btf_of(struct catalog *catalog, const char *module)
{
	struct raw_btf raw = { 0 };
	struct btf_source source = { 0 };

	if (!binary_is_kernel(catalog->binary))
		return NULL;
	vec_each(known, &catalog->btfs) {
		if (strcmp(known->module, module ?: "") == 0)
			return known->types;
	}
	struct btf_types *base = module ? btf_of(catalog, NULL) : NULL;

	raw.data = binary_kernel_btf(catalog->binary, module, &raw.bytes);
	if (raw.data && !module)
		source.types =
			btf_types_of_kernel(raw, binary_finder(catalog->binary), &catalog->pool);
	else if (raw.data && base)
		source.types = btf_types_create(raw, base, &catalog->pool);
	source.module = str_copy(module ?: "");
	vec_push(&catalog->btfs, source);
	return source.types;
}

struct btf_types *catalog_kernel_btf(struct catalog *catalog)
{
	return btf_of(catalog, NULL);
}

struct type *catalog_jump_entry(struct catalog *catalog, uint32_t bytes)
{
	struct type **type =
		&catalog->jump_entries[(bytes - 1) % ARRAY_SIZE(catalog->jump_entries)];
	struct type model = { .kind = TYPE_INTEGER,
			      .short_name = "jump table entry",
			      .bytes = bytes };

	return *type = *type ?: type_pool_add(&catalog->pool, &model);
}

struct type *catalog_function_pointer(struct catalog *catalog)
{
	struct type model = { .kind = TYPE_FUNCTION, .target = type_void(&catalog->pool) };

	catalog->function = catalog->function ?: type_pool_add(&catalog->pool, &model);
	return type_pointer_to(catalog->function);
}

/* gcc's .isra, .constprop, .part and .cold pieces take other arguments than their source does. */
static bool is_changed_copy(const char *symbol)
{
	return symbol && (strstr(symbol, ".isra") || strstr(symbol, ".constprop") ||
			  strstr(symbol, ".part") || strstr(symbol, ".argprom") ||
			  strstr(symbol, ".argelim") || strstr(symbol, ".specialized") ||
			  strstr(symbol, ".cold"));
}

/* The same result, and no parameters. */
static struct type *without_parameters(struct type *prototype)
{
	return type_pool_add(prototype->pool,
			     &(struct type){ .kind = TYPE_FUNCTION, .target = prototype->target });
}

static bool function_starting_at(struct binary *binary, uint64_t address, struct symbol *symbol)
{
	return binary_function_at(binary, address, symbol) &&
	       binary_is_entry(binary, symbol, address);
}

static struct type *fit_to_symbol(struct binary *binary, struct type *prototype, uint64_t address)
{
	struct symbol symbol;

	if (prototype && function_starting_at(binary, address, &symbol) &&
	    is_changed_copy(symbol.name))
		return without_parameters(prototype);
	return prototype;
}

static struct type *btf_prototype_at(struct scope *scope, uint64_t address)
{
	scoped_free char *name = NULL;
	struct type *prototype;
	struct symbol symbol;

	if (!function_starting_at(scope->binary, address, &symbol) || !symbol.name)
		return NULL;
	name = str_format("%.*s", (int)strcspn(symbol.name, "."), symbol.name);
	prototype = btf_prototype_named(scope->btf, name);
	return prototype && is_changed_copy(symbol.name) ? without_parameters(prototype)
							 : prototype;
}

void scope_open(struct scope *scope, struct catalog *catalog, uint64_t address,
		struct code_range code)
{
	struct debug_function found;
	struct symbol symbol;

	*scope = (struct scope){ .catalog = catalog, .binary = catalog->binary };
	scope->dwarf = dwarf_at(catalog, address);
	if (scope->dwarf && debug_info_function_at(scope->dwarf->info, address, &found) &&
	    dwarf_srclang(&found.unit) != DW_LANG_Mips_Assembler) {
		scope->unit = found.unit;
		scope->language = die_language(&found.function);
		/* Of Rust's, only the place for a large result is used. */
		if (scope->language == LANGUAGE_RUST || !dwarf_is_rewritten(&found.function))
			scope->prototype = fit_to_symbol(
				scope->binary,
				dwarf_prototype_of(scope->dwarf->types, &found.function), address);
		scope->is_folded =
			function_is_folded(scope->binary, &scope->dwarf->functions, address);
		variables_read(&scope->variables, scope->dwarf->types, &found, code);
	} else if (!scope->dwarf && binary_function_at(scope->binary, address, &symbol)) {
		scope->btf = btf_of(catalog, symbol.module);
		scope->prototype = scope->btf ? btf_prototype_at(scope, address) : NULL;
	}
}

void scope_close(struct scope *scope)
{
	variables_clear(&scope->variables);
	vec_free(&scope->elements);
}

static struct type *dwarf_prototype_at(struct scope *scope, uint64_t address)
{
	struct debug_function found;
	struct slot slot;

	if (binary_plt_slot(scope->binary, address, &slot)) {
		if (!slot.is_local)
			return NULL;
		address = slot.value;
	}
	return debug_info_function_at(scope->dwarf->info, address, &found) &&
			       !function_is_folded(scope->binary, &scope->dwarf->functions, address)
		       ? dwarf_prototype_of(scope->dwarf->types, &found.function)
		       : NULL;
}

struct type *scope_callee(struct scope *scope, uint64_t return_address, uint64_t target)
{
	Dwarf_Die *declared = variables_callee(&scope->variables, return_address);
	struct type *prototype = NULL;

	if (scope->btf)
		return btf_prototype_at(scope, target);
	/* Unless it is a bare name, the declaration at hand saves opening the callee's unit. */
	if (declared && die_tag(declared) == DW_TAG_subprogram &&
	    (die_child(declared, &(Dwarf_Die){ 0 }) ||
	     die_attribute(declared, DW_AT_type, &(Dwarf_Attribute){ 0 })))
		prototype = dwarf_prototype_of(scope->dwarf->types, declared);
	else if (scope->dwarf && target)
		prototype = dwarf_prototype_at(scope, target);
	return fit_to_symbol(scope->binary, prototype, target);
}

static bool find_static(const object_list *statics, uint64_t address, struct object *object)
{
	vec_each(candidate, statics) {
		if (address - candidate->address < candidate->bytes) {
			*object = *candidate;
			return true;
		}
	}
	return false;
}

/* Tables and constants that compilers make up have no declaration to search for. */
static bool is_made_up(const char *symbol)
{
	static const char *const prefixes[] = {
		".L", "CSWTCH.", "switch.table.", "_ZT", "_ZGV", "__func__", "__PRETTY", "$", "go.",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(symbol, prefixes[i]))
			return true;
	}
	return false;
}

bool scope_global_named(struct scope *scope, const char *symbol, struct object *object)
{
	if (scope->btf) {
		object->name = symbol;
		object->type = btf_variable_named(scope->btf, symbol);
		object->bytes = object->type ? object->type->bytes : 0;
		return object->type;
	}
	return scope->unit.addr &&
	       dwarf_global_declared(scope->dwarf->globals, &scope->unit, symbol, object);
}

/* gcc gives a constant table in a namespace no address, and no mangled name to match. */
static bool constant_by_last_name(struct scope *scope, const struct symbol *symbol,
				  struct object *object)
{
	scoped_free char *demangled = demangle(symbol->name);
	const char *last = demangled ? strrchr(demangled, ':') : NULL;

	return starts_with(symbol->name, "_Z") && demangled &&
	       scope_global_named(scope, last ? last + 1 : demangled, object) &&
	       object->bytes == symbol->bytes;
}

static bool global_by_symbol(struct scope *scope, struct global_query query, struct object *object)
{
	struct symbol symbol;
	bool found = query.is_thread_local
			     ? binary_tls_object_at(scope->binary, query.address, &symbol)
			     : binary_object_at(scope->binary, query.address, &symbol);

	if (!found || !symbol.name || is_made_up(symbol.name))
		return false;
	found = scope_global_named(scope, symbol.name, object) ||
		constant_by_last_name(scope, &symbol, object);
	if (!found && scope->dwarf)
		found = dwarf_global_anywhere(
			scope->dwarf->globals,
			(struct global_query){ symbol.address, query.is_thread_local }, symbol.name,
			object);
	if (!found)
		return false;
	object->address = symbol.address;
	object->bytes = object->bytes ?: symbol.bytes;
	return query.address - object->address < object->bytes;
}

bool scope_global_at(struct scope *scope, struct global_query query, struct object *object)
{
	const struct variables *variables = &scope->variables;

	if (find_static(query.is_thread_local ? &variables->thread_statics : &variables->statics,
			query.address, object))
		return true;
	if (scope->unit.addr &&
	    dwarf_global_in_unit(scope->dwarf->globals, &scope->unit, query, object))
		return true;
	return (scope->dwarf || scope->btf) && global_by_symbol(scope, query, object);
}

struct type *scope_record_named(struct scope *scope, const char *name)
{
	if (scope->btf)
		return btf_record_named(scope->btf, name);
	return scope->dwarf ? dwarf_record_named(scope->dwarf->types, name) : NULL;
}

static struct known_containers *containers_of(struct scope *scope, struct type *part)
{
	struct known_containers key = { .unit = scope->unit.addr, .part = part }, *known;
	bool added;

	known = table_put(&scope->catalog->containers, &key, &added);
	if (added && scope->btf) {
		btf_containers(scope->btf, part, &known->containers);
		known->has_array = btf_has_array_of(scope->btf, part);
	} else if (added && scope->unit.addr) {
		dwarf_containers(scope->dwarf->types, &scope->unit, part, &known->containers);
		known->has_array = dwarf_has_array_of(scope->dwarf->types, &scope->unit, part);
	}
	return known;
}

const container_list *scope_containers(struct scope *scope, struct type *part, bool with_heirs)
{
	struct known_containers *known = containers_of(scope, part);

	if (with_heirs && !known->has_heirs && scope->unit.addr) {
		known->has_heirs = true;
		dwarf_heirs(scope->dwarf->types, &scope->unit, part, &known->containers);
	}
	return &known->containers;
}

static bool is_noted(const struct scope *scope, struct type *element)
{
	vec_each(noted, &scope->elements) {
		if (type_same(*noted, element))
			return true;
	}
	return false;
}

bool scope_has_arrays_of(struct scope *scope, struct type *element)
{
	/* In the other languages a pointer does not stray from its objects. */
	return (scope->language != LANGUAGE_C && scope->language != LANGUAGE_CXX) ||
	       is_noted(scope, element) || containers_of(scope, element)->has_array;
}

void scope_note_array(struct scope *scope, struct type *element)
{
	if (element->kind == TYPE_RECORD && !is_noted(scope, element))
		vec_push(&scope->elements, element);
}
