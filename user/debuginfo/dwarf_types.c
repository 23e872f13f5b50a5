#include "debuginfo/dwarf_types.h"

#include <string.h>

#include "debuginfo/die.h"
#include "debuginfo/dwarf_names.h"
#include "util/scope.h"
#include "util/table.h"

enum {
	ARRAY_MAX_DIMENSIONS = 8,
	CONTAINER_SEARCH_MAX_ENTRIES = 1 << 20,
};

struct known_type {
	void *address;

	Dwarf_Die die;
	struct type *type;
};

struct dwarf_types {
	struct type_pool *pool;
	struct dwarf_names *names;
	struct table known;
	int depth;
};

static const struct type_reader dwarf_reader;

static struct type *read_type(struct dwarf_types *types, Dwarf_Die *die);

struct dwarf_types *dwarf_types_create(struct debug_info *info, struct type_pool *pool)
{
	struct dwarf_types *types = mem_alloc(1, sizeof(*types));

	types->pool = pool;
	types->names = dwarf_names_create(info);
	types->known = TABLE(struct known_type, die);
	return types;
}

void dwarf_types_destroy(struct dwarf_types *types)
{
	if (!types)
		return;
	dwarf_names_destroy(types->names);
	table_clear(&types->known);
	free(types);
}

struct type *dwarf_type_of(struct dwarf_types *types, Dwarf_Die *die)
{
	Dwarf_Die type;

	return die_reference(die, DW_AT_type, &type) ? read_type(types, &type)
						     : type_void(types->pool);
}

static struct type *add_type(struct dwarf_types *types, Dwarf_Die *die, struct type model)
{
	Dwarf_Word bytes;

	if (die_number(die, DW_AT_byte_size, &bytes))
		model.bytes = bytes;
	model.short_name = dwarf_diename(die);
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
	model.is_reference = dwarf_tag(die) != DW_TAG_pointer_type;
	return add_type(types, die, model);
}

static struct type *read_record(struct dwarf_types *types, Dwarf_Die *die, const char *keyword)
{
	struct type model = { .kind = TYPE_RECORD, .keyword = keyword };
	Dwarf_Die in_type_unit;

	if (die_reference(die, DW_AT_signature, &in_type_unit))
		return read_type(types, &in_type_unit);
	model.is_declaration = dwarf_hasattr(die, DW_AT_declaration);
	return add_type(types, die, model);
}

static uint64_t element_count(Dwarf_Die *range)
{
	Dwarf_Word count;

	if (die_number(range, DW_AT_count, &count))
		return count;
	return die_number(range, DW_AT_upper_bound, &count) ? count + 1 : 0;
}

static struct type *read_array(struct dwarf_types *types, Dwarf_Die *die)
{
	struct type *type = dwarf_type_of(types, die);
	uint64_t counts[ARRAY_MAX_DIMENSIONS] = { 0 };
	size_t dimensions = 0;

	die_each_child(range, die)
	{
		if (dimensions == ARRAY_MAX_DIMENSIONS)
			break;
		counts[dimensions++] = element_count(&range);
	}
	for (size_t i = dimensions ?: 1; i--;)
		type = type_array_of(type, counts[i]);
	return type;
}

/* Go lists results among the parameters. */
static bool is_go_result(Dwarf_Die *parameter)
{
	return die_flag(parameter, DW_AT_variable_parameter);
}

static struct type *result_of(struct dwarf_types *types, Dwarf_Die *function)
{
	if (die_language(function) == LANGUAGE_GO && dwarf_tag(function) == DW_TAG_subprogram) {
		die_each_child(child, function)
		{
			if (is_go_result(&child))
				return dwarf_type_of(types, &child);
		}
	}
	return dwarf_type_of(types, function);
}

/* LLVM changes the parameters of local functions at will, and keeps their names. */
static bool has_standard_call(Dwarf_Die *function)
{
	enum language language = die_language(function);
	const char *producer = NULL;
	Dwarf_Die unit;

	if (language == LANGUAGE_RUST || language == LANGUAGE_GO)
		return false;
	if (dwarf_tag(function) != DW_TAG_subprogram || die_flag(function, DW_AT_external))
		return true;
	if (dwarf_diecu(function, &unit, NULL, NULL))
		producer = die_text(&unit, DW_AT_producer);
	return producer && strncmp(producer, "GNU ", 4) == 0;
}

static struct type *read_function(struct dwarf_types *types, Dwarf_Die *die)
{
	struct type model = { .kind = TYPE_FUNCTION, .target = result_of(types, die) };

	model.has_standard_call = has_standard_call(die);
	return add_type(types, die, model);
}

static struct type *read_new_type(struct dwarf_types *types, Dwarf_Die *die)
{
	switch (dwarf_tag(die)) {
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
		return read_array(types, die);
	case DW_TAG_typedef:
		return type_renamed(dwarf_type_of(types, die), dwarf_diename(die));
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
static struct type *read_type(struct dwarf_types *types, Dwarf_Die *die)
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

struct type *dwarf_prototype_of(struct dwarf_types *types, Dwarf_Die *function)
{
	Dwarf_Die origin = *function;
	struct type *type;

	/* A concrete copy may list its parameters in another order. LTO adds a second step. */
	for (int step = 0; step < 2; step++)
		die_reference(&origin, DW_AT_abstract_origin, &origin);
	type = read_type(types, &origin);
	return type->kind == TYPE_FUNCTION ? type : NULL;
}

struct type *dwarf_record_named(struct dwarf_types *types, const char *name)
{
	Dwarf_Die record;

	return dwarf_names_find_record(types->names, name, &record) ? read_type(types, &record)
								    : NULL;
}

static Dwarf_Die die_of(const struct type *type)
{
	const struct dwarf_types *types = type->source;
	const struct known_type *known = table_at(&types->known, type->source_id);

	return known->die;
}

/* False for a virtual base, whose place only the running program knows. */
static bool read_member_offset(Dwarf_Die *die, Dwarf_Word *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute) ||
	    dwarf_formudata(&attribute, offset) == 0)
		return true;
	if (dwarf_getlocation(&attribute, &ops, &count) != 0 || count != 1)
		return false;
	*offset = ops[0].number;
	return ops[0].atom == DW_OP_plus_uconst;
}

static void read_bit_field(Dwarf_Die *die, struct member *member)
{
	Dwarf_Word count, bit = member->offset * 8, from_top, unit_bytes = member->type->bytes;

	if (!die_number(die, DW_AT_bit_size, &count))
		return;
	/* The older form counts down from the top of a storage unit. */
	if (!die_number(die, DW_AT_data_bit_offset, &bit) &&
	    die_number(die, DW_AT_bit_offset, &from_top)) {
		die_number(die, DW_AT_byte_size, &unit_bytes);
		bit += unit_bytes * 8 - from_top - count;
	}
	member->offset = bit / 8;
	member->bit_offset = bit % 8;
	member->bit_count = count;
}

static void add_member(struct dwarf_types *types, Dwarf_Die *die, bool overlaps,
		       member_list *members)
{
	struct member member = { .name = dwarf_diename(die), .overlaps = overlaps };

	if (dwarf_hasattr(die, DW_AT_declaration) || !read_member_offset(die, &member.offset))
		return;
	member.type = dwarf_type_of(types, die);
	read_bit_field(die, &member);
	if (member.name && strncmp(member.name, "_vptr", 5) == 0 &&
	    die_flag(die, DW_AT_artificial)) {
		member.name = "_vptr";
		member.type = type_pointer_to(
			type_renamed(type_pointer_to(type_void(types->pool)), "vtable entry"));
	}
	if (!member.name && member.type->kind != TYPE_RECORD)
		member.name = overlaps ? "(tag)" : "(unnamed)";
	if (member.offset <= TYPE_MAX_BYTES)
		vec_push(members, member);
}

static void add_members(struct dwarf_types *types, Dwarf_Die *parent, int variant_depth,
			member_list *members)
{
	bool overlaps = variant_depth || dwarf_tag(parent) == DW_TAG_union_type;

	die_each_child(child, parent)
	{
		int tag = dwarf_tag(&child);

		if (members->count >= TYPE_MAX_MEMBERS)
			return;
		if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
			add_member(types, &child, overlaps, members);
		else if (tag == DW_TAG_formal_parameter && !is_go_result(&child))
			vec_push(members, (struct member){ .name = dwarf_diename(&child),
							   .type = dwarf_type_of(types, &child) });
		else if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) && variant_depth < 2)
			add_members(types, &child, variant_depth + 1, members);
	}
}

static struct type *first_template_argument(struct dwarf_types *types, Dwarf_Die *record)
{
	die_each_child(child, record)
	{
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
			return dwarf_type_of(types, &child);
	}
	return NULL;
}

static bool is_instance_of(const struct type *type, const char *prefix)
{
	return type->short_name && strncmp(type->short_name, prefix, strlen(prefix)) == 0;
}

/* A copy of `type` in which the first pointer, however deeply nested, leads to `element`. */
static struct type *retarget(struct type *type, struct type *element, int depth)
{
	struct type *copy;
	bool done = false;

	if (type->kind == TYPE_POINTER)
		return type_pointer_to(element);
	if (type->kind != TYPE_RECORD || depth > 4 || type_members(type)->count > 4)
		return type;
	copy = type_pool_add(type->pool, type);
	copy->members = (member_list){ 0 };
	copy->pointer = NULL;
	vec_each(member, &type->members) {
		struct member changed = *member;

		if (!done)
			changed.type = retarget(member->type, element, depth + 1);
		done |= changed.type != member->type;
		vec_push(&copy->members, changed);
	}
	return done ? copy : type;
}

/* Standard containers that store bytes, and name their element only as a template argument. */
static void restore_element_type(struct type *type, Dwarf_Die *die, member_list *members)
{
	bool is_buffer = is_instance_of(type, "__aligned_membuf<") ||
			 is_instance_of(type, "__aligned_buffer<");
	bool is_vector = type->language == LANGUAGE_RUST && is_instance_of(type, "RawVec<");
	struct type *element;

	if (!members->count || !(is_buffer || is_vector))
		return;
	element = first_template_argument(type->source, die);
	if (element && is_vector)
		members->items[0].type = retarget(members->items[0].type, element, 0);
	else if (element)
		members->items[members->count - 1].type = element;
}

static void read_members(struct type *type, member_list *members)
{
	Dwarf_Die die = die_of(type);
	member_list found = { 0 };

	add_members(type->source, &die, 0, &found);
	restore_element_type(type, &die, &found);
	*members = found;
}

struct container_search {
	struct dwarf_types *types;
	struct type *part;
	container_list *containers;
	size_t budget;
};

/* Looks at the entries alone first, to keep the unit's other types unread. */
static bool member_is(struct container_search *search, Dwarf_Die *member)
{
	Dwarf_Die type;
	const char *name;

	if (!die_reference(member, DW_AT_type, &type) || dwarf_peel_type(&type, &type) != 0 ||
	    !die_is_record(&type))
		return false;
	name = dwarf_diename(&type);
	return strcmp(name ?: "", search->part->short_name ?: "") == 0 &&
	       type_same(read_type(search->types, &type), search->part);
}

static void search_containers(struct container_search *search, Dwarf_Die *scope, int depth)
{
	bool is_record = die_is_record(scope);

	die_each_child(child, scope)
	{
		int tag = dwarf_tag(&child);
		Dwarf_Die imported;
		Dwarf_Word offset;

		if (!search->budget || depth > TYPE_MAX_DEPTH)
			return;
		search->budget--;
		if (tag == DW_TAG_namespace || die_is_record(&child))
			search_containers(search, &child, depth + 1);
		else if (tag == DW_TAG_imported_unit &&
			 die_reference(&child, DW_AT_import, &imported))
			search_containers(search, &imported, depth + 1);
		else if (is_record && (tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
			 !dwarf_hasattr(&child, DW_AT_declaration) && member_is(search, &child) &&
			 read_member_offset(&child, &offset) && offset <= TYPE_MAX_BYTES)
			vec_push(search->containers,
				 (struct container){ read_type(search->types, scope), offset });
	}
}

void dwarf_containers(struct dwarf_types *types, Dwarf_Die *unit, struct type *part,
		      container_list *containers)
{
	struct container_search search = { types, part, containers, CONTAINER_SEARCH_MAX_ENTRIES };
	Dwarf_Die home;

	search_containers(&search, unit, 0);
	/* With LTO, types stay in the units of their source files. */
	if (part->source != types)
		return;
	home = die_of(part);
	if (dwarf_diecu(&home, &home, NULL, NULL) && home.addr != unit->addr)
		search_containers(&search, &home, 0);
}

static char *qualified_name(struct type *type)
{
	const struct dwarf_types *types = type->source;
	Dwarf_Die die = die_of(type);

	return dwarf_names_qualify(types->names, &die);
}

static struct type *find_definition(struct type *type)
{
	scoped_free char *name = qualified_name(type);

	return name ? dwarf_record_named(type->source, name) : NULL;
}

static const struct type_reader dwarf_reader = { read_members, qualified_name, find_definition };
