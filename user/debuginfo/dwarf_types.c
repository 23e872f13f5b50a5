#include "debuginfo/dwarf_types_private.h"

#include <string.h>

#include "debuginfo/die.h"
#include "util/scope.h"

struct known_type {
	void *address;

	Dwarf_Die die;
	struct type *type;
};

static const struct type_reader dwarf_reader;

struct dwarf_types *dwarf_types_create(struct debug_info *info, struct type_pool *pool)
{
	return mem_new(struct dwarf_types, .info = info, .pool = pool,
		       .names = dwarf_names_create(info), .known = TABLE(struct known_type, die),
		       .embeddings = TABLE(struct unit_embeddings, all));
}

void dwarf_types_destroy(struct dwarf_types *types)
{
	if (!types)
		return;
	dwarf_names_destroy(types->names);
	table_each(struct unit_embeddings, embeddings, &types->embeddings)
		vec_free(&embeddings->all);
	table_clear(&types->embeddings);
	table_clear(&types->known);
	free(types);
}

struct type *dwarf_type_of(struct dwarf_types *types, Dwarf_Die *die)
{
	Dwarf_Die type;

	return die_reference(die, DW_AT_type, &type) ? dwarf_read_type(types, &type)
						     : type_void(types->pool);
}

static struct type *add_type(struct dwarf_types *types, Dwarf_Die *die, struct type model)
{
	Dwarf_Word bytes;

	if (die_number(die, DW_AT_byte_size, &bytes))
		model.bytes = bytes;
	model.short_name = die_name(die);
	model.language = die_language(die);
	model.reader = model.kind == TYPE_POINTER ? NULL : &dwarf_reader;
	model.source = types;
	model.source_id = table_id(&types->known, table_find(&types->known, &die->addr));
	return type_pool_add(types->pool, &model);
}

static struct type *read_base(struct dwarf_types *types, Dwarf_Die *die)
{
	Dwarf_Word encoding = 0;
	struct type *type;

	die_number(die, DW_AT_encoding, &encoding);
	type = add_type(types, die, (struct type){ .kind = TYPE_INTEGER });
	if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
		type->kind = TYPE_FLOAT;
	type->reader = NULL;
	return type->bytes ? type : type_void(types->pool);
}

static struct type *read_pointer(struct dwarf_types *types, Dwarf_Die *die)
{
	struct type model = { .kind = TYPE_POINTER, .bytes = 8 };

	model.target = dwarf_type_of(types, die);
	model.is_reference = die_tag(die) != DW_TAG_pointer_type;
	return add_type(types, die, model);
}

static struct type *read_record(struct dwarf_types *types, Dwarf_Die *die, const char *keyword)
{
	struct type model = { .kind = TYPE_RECORD, .keyword = keyword };
	Dwarf_Die in_type_unit;

	if (die_reference(die, DW_AT_signature, &in_type_unit))
		return dwarf_read_type(types, &in_type_unit);
	model.is_declaration = die_has(die, DW_AT_declaration);
	return add_type(types, die, model);
}

static struct type *result_of(struct dwarf_types *types, Dwarf_Die *function)
{
	if (die_language(function) == LANGUAGE_GO && die_tag(function) == DW_TAG_subprogram) {
		die_each_child(child, function)
		{
			if (die_is_go_result(&child))
				return dwarf_type_of(types, &child);
		}
	}
	return dwarf_type_of(types, function);
}

bool dwarf_is_by_gcc(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) &&
	       starts_with(die_text(&unit, DW_AT_producer) ?: "", "GNU ");
}

/* LLVM changes the parameters of local functions at will, and keeps their names. */
static bool has_standard_call(Dwarf_Die *function)
{
	enum language language = die_language(function);

	if (language == LANGUAGE_RUST || language == LANGUAGE_GO || language == LANGUAGE_FORTRAN)
		return false;
	return die_tag(function) != DW_TAG_subprogram || die_flag(function, DW_AT_external) ||
	       dwarf_is_by_gcc(function);
}

static struct type *read_function(struct dwarf_types *types, Dwarf_Die *die)
{
	struct type model = { .kind = TYPE_FUNCTION, .target = result_of(types, die) };

	model.has_standard_call = has_standard_call(die);
	return add_type(types, die, model);
}

static struct type *read_new_type(struct dwarf_types *types, Dwarf_Die *die)
{
	switch (die_tag(die)) {
	case DW_TAG_base_type:
		return read_base(types, die);
	case DW_TAG_enumeration_type:
		return add_type(
			types, die,
			(struct type){ .kind = TYPE_INTEGER, .keyword = "enum", .bytes = 4 });
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return read_pointer(types, die);
	case DW_TAG_structure_type:
		return read_record(types, die, "struct");
	case DW_TAG_class_type:
		return read_record(types, die, "class");
	case DW_TAG_union_type:
		return read_record(types, die, "union");
	case DW_TAG_array_type:
		return dwarf_read_array(types, die);
	case DW_TAG_typedef:
		return type_renamed(dwarf_type_of(types, die), die_name(die));
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return dwarf_type_of(types, die);
	case DW_TAG_subprogram:
	case DW_TAG_subroutine_type:
		return read_function(types, die);
	default:
		return type_void(types->pool);
	}
}

/* A type that is its own target reads as void there, so chains of targets always end. */
struct type *dwarf_read_type(struct dwarf_types *types, Dwarf_Die *die)
{
	struct known_type *known;
	struct type *type;
	bool added;

	if (types->depth > 4 * TYPE_MAX_DEPTH)
		return type_void(types->pool);
	known = table_put(&types->known, &die->addr, &added);
	if (!added)
		return known->type ?: type_void(types->pool);
	known->die = *die;
	types->depth++;
	type = read_new_type(types, die);
	types->depth--;
	known = table_find(&types->known, &die->addr);
	return known->type = type;
}

bool dwarf_is_rewritten(Dwarf_Die *function)
{
	Dwarf_Word convention;

	return die_number(function, DW_AT_calling_convention, &convention) &&
	       convention == DW_CC_nocall;
}

static bool is_placed(Dwarf_Die *function, const struct member *parameter)
{
	die_each_child(child, function)
	{
		if (die_tag(&child) == DW_TAG_formal_parameter && parameter->name &&
		    same_text(die_name(&child), parameter->name))
			return die_has(&child, DW_AT_location);
	}
	return false;
}

/*
 * With LTO, LLVM changes external functions too. It drops a parameter, or passes what that points
 * to in its place, and the only trace may be that it has no location. Those before it stay.
 */
static struct type *with_kept_parameters(struct type *prototype, Dwarf_Die *function)
{
	const member_list all = *type_members(prototype);
	struct type model = { .kind = TYPE_FUNCTION,
			      .target = prototype->target,
			      .has_members = true };
	size_t count = 0, most = dwarf_is_rewritten(function) ? 0 : all.count;

	while (count < most && is_placed(function, &all.items[count]))
		count++;
	if (count == all.count)
		return prototype;
	model.has_standard_call = count;
	for (size_t i = 0; i < count; i++)
		vec_push(&model.members, all.items[i]);
	return type_pool_add(prototype->pool, &model);
}

struct type *dwarf_prototype_of(struct dwarf_types *types, Dwarf_Die *function)
{
	Dwarf_Die origin = *function;
	struct type *type;

	/* A concrete copy may list its parameters in another order. LTO adds a second step. */
	for (int step = 0; step < 2; step++)
		die_reference(&origin, DW_AT_abstract_origin, &origin);
	type = dwarf_read_type(types, &origin);
	if (type->kind != TYPE_FUNCTION)
		return NULL;
	if (!type->has_standard_call || die_has(function, DW_AT_declaration) ||
	    dwarf_is_by_gcc(function))
		return type;
	return with_kept_parameters(type, function);
}

struct type *dwarf_record_named(struct dwarf_types *types, const char *name)
{
	Dwarf_Die record;

	return dwarf_names_find_record(types->names, name, &record)
		       ? dwarf_read_type(types, &record)
		       : NULL;
}

Dwarf_Die dwarf_type_die(const struct type *type)
{
	const struct dwarf_types *types = type->source;
	const struct known_type *known = table_at(&types->known, type->source_id);

	return known->die;
}

static char *qualified_name(struct type *type)
{
	const struct dwarf_types *types = type->source;
	Dwarf_Die die = dwarf_type_die(type);

	return dwarf_names_qualify(types->names, &die);
}

static struct type *find_definition(struct type *type)
{
	scoped_free char *name = qualified_name(type);

	return name ? dwarf_record_named(type->source, name) : NULL;
}

static const struct type_reader dwarf_reader = { dwarf_read_members, qualified_name,
						 find_definition };
