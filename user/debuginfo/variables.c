#include "debuginfo/variables.h"

#include "debuginfo/die.h"
#include "debuginfo/location_list.h"
#include "util/table.h"

enum {
	SCOPE_MAX_DEPTH = 128,
	MAX_STEPS = 1 << 21, /* entries and locations that are looked at, in one function */
	MAX_LOCATIONS = 1 << 19,
};

typedef VEC(struct code_range) range_list;

struct walk {
	struct variables *variables;
	struct dwarf_types *types;
	uint64_t bias;
	struct code_range code;
	struct location frame_base;
	bool has_frame_base, is_fortran;
	struct table origins; /* of inlined functions, whose statics have been read */
	size_t steps;
};

/* Its name and type are read with the first location that we understand. */
struct variable {
	Dwarf_Die *die;
	const char *name;
	struct type *type;
};

/* One piece of a location expression. */
struct expression {
	const Dwarf_Op *op, *end;
};

static bool may_step(struct walk *walk)
{
	bool may = walk->steps++ < MAX_STEPS && walk->variables->locations.count < MAX_LOCATIONS;

	walk->variables->is_cut |= !may;
	return may;
}

/* An empty range stands for an instant. */
static bool meets_code(const struct walk *walk, struct code_range range)
{
	return range.start + walk->bias < walk->code.end &&
	       range.end + walk->bias >= walk->code.start;
}

/* Go writes expressions as blocks, which libdw refuses in DWARF 4. A short one reads the same. */
static bool expression_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Attribute *attribute)
{
	Dwarf_Block block;

	if (!die_own_attribute(die, name, attribute))
		return false;
	if (attribute->form == DW_FORM_block1 && dwarf_formblock(attribute, &block) == 0 &&
	    block.length < 0x80)
		attribute->form = DW_FORM_exprloc;
	return true;
}

static bool take(struct expression *expression, uint8_t atom)
{
	bool matches = expression->op < expression->end && expression->op->atom == atom;

	expression->op += matches;
	return matches;
}

static bool is_constant(const Dwarf_Op *op, int64_t *value)
{
	bool is_literal = op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31;

	*value = is_literal ? op->atom - DW_OP_lit0 : (int64_t)op->number;
	return is_literal || (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts);
}

static bool take_base(const struct walk *walk, struct expression *expression,
		      struct location *location)
{
	const Dwarf_Op *op = expression->op++;

	location->form = LOCATION_MEMORY;
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		location->base = op->atom - DW_OP_breg0;
		location->offset = (int64_t)op->number;
	} else if (op->atom == DW_OP_call_frame_cfa) {
		location->base = LOCATION_BASE_CFA;
	} else if (op->atom == DW_OP_fbreg && walk->has_frame_base) {
		location->base = walk->frame_base.base;
		location->offset = (int64_t)(walk->frame_base.offset + op->number);
	} else if (op_is_register(op, &location->base)) {
		location->form = LOCATION_VALUE;
	} else if (op->atom == OP_ENTRY_REGISTER) {
		location->base = op->number;
		location->form = LOCATION_ENTRY_VALUE;
	} else {
		return false;
	}
	return true;
}

static void take_constants(struct expression *expression, struct location *location)
{
	for (;;) {
		const Dwarf_Op *op = expression->op;
		uint64_t offset = location->offset;
		int64_t value;

		if (take(expression, DW_OP_plus_uconst)) {
			location->offset = (int64_t)(offset + op->number);
			continue;
		}
		if (expression->end - op < 2 || !is_constant(op, &value) ||
		    (op[1].atom != DW_OP_plus && op[1].atom != DW_OP_minus))
			return;
		location->offset =
			(int64_t)(op[1].atom == DW_OP_plus ? offset + value : offset - value);
		expression->op += 2;
	}
}

/* Understands a base plus constants, and one load. Anything else says too little of a type. */
static bool parse_location(const struct walk *walk, struct expression expression,
			   struct location *location)
{
	bool loads, is_value;

	if (expression.op == expression.end || !take_base(walk, &expression, location))
		return false;
	take_constants(&expression, location);
	loads = take(&expression, DW_OP_deref);
	is_value = take(&expression, DW_OP_stack_value);
	take(&expression, DW_OP_GNU_uninit);
	if (expression.op != expression.end || location->offset != (int32_t)location->offset)
		return false;
	if (location->form != LOCATION_MEMORY)
		return !loads && (is_value || location->form == LOCATION_VALUE);
	if (loads != is_value)
		location->form = loads ? LOCATION_INDIRECT : LOCATION_VALUE;
	return true;
}

static void add_location(struct walk *walk, struct variable *variable, struct location location,
			 const range_list *ranges)
{
	if (!variable->type) {
		variable->name = die_name(variable->die);
		variable->type = dwarf_type_of(walk->types, variable->die);
		/* Go names a variable that moved to the heap by its address. */
		if (variable->name && variable->name[0] == '&')
			variable->name++;
	}
	location.name = variable->name;
	location.type = variable->type;
	vec_each(range, ranges) {
		if (!may_step(walk))
			return;
		location.start = range->start + walk->bias;
		location.end = range->end + walk->bias;
		vec_push(&walk->variables->locations, location);
	}
}

static void add_pieces(struct walk *walk, struct variable *variable, struct expression whole,
		       const range_list *ranges)
{
	uint32_t piece_offset = 0;

	while (whole.op < whole.end) {
		struct location location = { .piece_offset = piece_offset };
		struct expression piece = { whole.op, whole.op };

		while (piece.end < whole.end && piece.end->atom != DW_OP_piece &&
		       piece.end->atom != DW_OP_bit_piece)
			piece.end++;
		if (piece.end < whole.end && piece.end->atom == DW_OP_bit_piece)
			return;
		if (piece.end < whole.end)
			location.piece_bytes = piece.end->number;
		if (parse_location(walk, piece, &location))
			add_location(walk, variable, location, ranges);
		piece_offset += location.piece_bytes;
		whole.op = piece.end < whole.end ? piece.end + 1 : whole.end;
	}
}

static bool read_operand(Dwarf_Attribute *attribute, const Dwarf_Op *op, uint64_t *value)
{
	Dwarf_Attribute indexed;

	switch (op->atom) {
	case DW_OP_addr:
	case DW_OP_const4u:
	case DW_OP_const8u:
		*value = op->number;
		return true;
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return dwarf_getlocation_attr(attribute, op, &indexed) == 0 &&
		       (dwarf_formaddr(&indexed, value) == 0 ||
			dwarf_formudata(&indexed, value) == 0);
	default:
		return false;
	}
}

/* A look at the first operation spares libdw keeping the expressions of all the others. */
static bool may_be_static(Dwarf_Attribute *location)
{
	static const uint8_t atoms[] = { DW_OP_addr,	       DW_OP_const4u,	     DW_OP_const8u,
					 DW_OP_addrx,	       DW_OP_GNU_addr_index, DW_OP_constx,
					 DW_OP_GNU_const_index };
	Dwarf_Block block;

	return dwarf_formblock(location, &block) == 0 && block.length &&
	       memchr(atoms, block.data[0], sizeof(atoms));
}

bool variable_static_address(Dwarf_Die *variable, uint64_t *address, bool *is_thread_local)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!expression_attribute(variable, DW_AT_location, &attribute) ||
	    !may_be_static(&attribute) || dwarf_getlocation(&attribute, &ops, &count) != 0 ||
	    count < 1 || count > 2 || !read_operand(&attribute, ops, address))
		return false;
	*is_thread_local = count == 2 && (ops[1].atom == DW_OP_form_tls_address ||
					  ops[1].atom == DW_OP_GNU_push_tls_address);
	/* LLVM merges globals on arm64. */
	if (count == 2 && ops[1].atom == DW_OP_plus_uconst)
		*address += ops[1].number;
	else if (count == 2)
		return *is_thread_local;
	return true;
}

static bool add_static(struct walk *walk, Dwarf_Die *variable)
{
	struct object object;
	bool is_thread_local;

	if (!variable_static_address(variable, &object.address, &is_thread_local))
		return false;
	object.name = die_name(variable);
	object.type = type_definition(dwarf_type_of(walk->types, variable));
	object.bytes = object.type->bytes;
	object.address += is_thread_local ? 0 : walk->bias;
	vec_push(is_thread_local ? &walk->variables->thread_statics : &walk->variables->statics,
		 object);
	return true;
}

static void add_variable(struct walk *walk, Dwarf_Die *die, const range_list *scope)
{
	struct variable variable = { .die = die };
	struct location_list list;
	const range_list listed = { .items = &list.range, .count = 1 };
	Dwarf_Attribute attribute;

	if (!die_own_attribute(die, DW_AT_location, &attribute) ||
	    (may_be_static(&attribute) && add_static(walk, die)))
		return;
	location_list_open(&list, &attribute);
	while (may_step(walk) && location_list_next(&list)) {
		bool fills_scope = list.range.end == UINT64_MAX;

		if (fills_scope || meets_code(walk, list.range))
			add_pieces(walk, &variable,
				   (struct expression){ list.ops, list.ops + list.op_count },
				   fills_scope ? scope : &listed);
	}
}

static void add_heap_arrays(struct walk *walk, const char *name, struct type *type, int depth)
{
	struct type *element = type->kind == TYPE_ARRAY && !type->bytes ? type_element(type)
									: type_described(type);

	if (element) {
		vec_push(&walk->variables->heap_arrays, { .name = name, .type = element });
	} else if (type->kind == TYPE_RECORD && depth < TYPE_MAX_DEPTH) {
		vec_each(member, type_members(type)) {
			if (may_step(walk))
				add_heap_arrays(walk, member->name, member->type, depth + 1);
		}
	}
}

/* gfortran may keep a local array's descriptor in registers, and not say which. */
static void add_fortran_variable(struct walk *walk, Dwarf_Die *die, const range_list *scope)
{
	const struct variables *all = walk->variables;
	size_t placed = all->locations.count + all->statics.count + all->thread_statics.count;

	add_variable(walk, die, scope);
	if (die_name(die) &&
	    placed == all->locations.count + all->statics.count + all->thread_statics.count)
		add_heap_arrays(walk, die_name(die), dwarf_type_of(walk->types, die), 0);
}

static void add_call(struct walk *walk, Dwarf_Die *site)
{
	bool is_standard = die_tag(site) == DW_TAG_call_site;
	Dwarf_Attribute attribute;
	struct call_site call;

	if (dwarf_formaddr(die_own_attribute(site,
					     is_standard ? DW_AT_call_return_pc : DW_AT_low_pc,
					     &attribute),
			   &call.return_address) != 0 ||
	    !die_reference(site, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin,
			   &call.callee))
		return;
	call.return_address += walk->bias;
	vec_push(&walk->variables->calls, call);
}

/* The statics of an inlined function are listed only in its abstract entry. */
static void add_statics_of_origin(struct walk *walk, Dwarf_Die *scope)
{
	Dwarf_Die origin;
	bool added;

	if (!die_reference(scope, DW_AT_abstract_origin, &origin))
		return;
	table_put(&walk->origins, &origin.addr, &added);
	if (!added)
		return;
	die_each_child(child, &origin)
	{
		if (!may_step(walk))
			return;
		if (die_tag(&child) == DW_TAG_variable)
			add_static(walk, &child);
	}
}

/* False if the scope has code, and all of it lies elsewhere. */
static bool read_ranges(struct walk *walk, Dwarf_Die *scope, range_list *ranges)
{
	struct code_range range;
	bool has_code = false;
	ptrdiff_t cursor = 0;
	Dwarf_Addr base;

	while (may_step(walk) &&
	       (cursor = dwarf_ranges(scope, cursor, &base, &range.start, &range.end)) > 0) {
		has_code = true;
		if (meets_code(walk, range))
			vec_push(ranges, range);
	}
	return ranges->count || !has_code;
}

static void walk_scope(struct walk *walk, Dwarf_Die *scope, int depth)
{
	range_list ranges = { 0 };

	walk->variables->is_cut |= depth > SCOPE_MAX_DEPTH;
	if (depth > SCOPE_MAX_DEPTH || !read_ranges(walk, scope, &ranges))
		return;
	add_statics_of_origin(walk, scope);
	die_each_child(child, scope)
	{
		int tag = die_tag(&child);

		if (!may_step(walk))
			break;
		if (tag == DW_TAG_variable && walk->is_fortran)
			add_fortran_variable(walk, &child, &ranges);
		else if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			add_variable(walk, &child, &ranges);
		else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			add_call(walk, &child);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
			 tag == DW_TAG_GNU_formal_parameter_pack)
			walk_scope(walk, &child, depth + 1);
	}
	vec_free(&ranges);
}

static bool read_frame_base(struct walk *walk, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	return expression_attribute(function, DW_AT_frame_base, &attribute) &&
	       dwarf_getlocation(&attribute, &ops, &count) == 0 && count == 1 &&
	       take_base(walk, &(struct expression){ ops, ops + 1 }, &walk->frame_base);
}

static int compare_calls(const void *a, const void *b)
{
	return compare_numbers(((const struct call_site *)a)->return_address,
			       ((const struct call_site *)b)->return_address);
}

void variables_read(struct variables *variables, struct dwarf_types *types,
		    struct debug_function *function, struct code_range code)
{
	struct walk walk = {
		.variables = variables,
		.types = types,
		.bias = function->bias,
		.code = code,
		.is_fortran = die_language(&function->function) == LANGUAGE_FORTRAN,
		.origins = TABLE_SET(void *),
	};

	walk.has_frame_base = read_frame_base(&walk, &function->function);
	walk_scope(&walk, &function->function, 0);
	vec_sort(&variables->calls, compare_calls);
	table_clear(&walk.origins);
}

void variables_clear(struct variables *variables)
{
	vec_free(&variables->locations);
	vec_free(&variables->calls);
	vec_free(&variables->heap_arrays);
	vec_free(&variables->statics);
	vec_free(&variables->thread_statics);
}

Dwarf_Die *variables_callee(const struct variables *variables, uint64_t return_address)
{
	struct call_site key = { .return_address = return_address }, *call = NULL;

	if (variables->calls.count)
		call = bsearch(&key, variables->calls.items, variables->calls.count, sizeof(key),
			       compare_calls);
	return call ? &call->callee : NULL;
}
