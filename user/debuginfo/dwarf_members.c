/* The members of DWARF records. */
#include <string.h>

#include "debuginfo/die.h"
#include "debuginfo/dwarf_types_private.h"

bool dwarf_member_offset(Dwarf_Die *die, Dwarf_Word *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	*offset = 0;
	if (!die_own_attribute(die, DW_AT_data_member_location, &attribute) ||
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
	struct member member = { .name = die_name(die), .overlaps = overlaps };

	if (die_has(die, DW_AT_declaration) || !dwarf_member_offset(die, &member.offset))
		return;
	member.type = dwarf_type_of(types, die);
	read_bit_field(die, &member);
	if (member.name && starts_with(member.name, "_vptr") && die_flag(die, DW_AT_artificial)) {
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
	bool overlaps = variant_depth || die_tag(parent) == DW_TAG_union_type;

	die_each_child(child, parent)
	{
		int tag = die_tag(&child);

		if (members->count >= TYPE_MAX_MEMBERS) {
			debug_info_tell_limit(
				types->info,
				"a type has too many members to read, so its last ones are outside-type");
			return;
		}
		if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
			add_member(types, &child, overlaps, members);
		else if (tag == DW_TAG_formal_parameter && !die_is_go_result(&child))
			vec_push(members, (struct member){ .name = die_name(&child),
							   .type = dwarf_type_of(types, &child) });
		else if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) && variant_depth < 2)
			add_members(types, &child, variant_depth + 1, members);
	}
}

static struct type *first_template_argument(struct dwarf_types *types, Dwarf_Die *record)
{
	die_each_child(child, record)
	{
		if (die_tag(&child) == DW_TAG_template_type_parameter)
			return dwarf_type_of(types, &child);
	}
	return NULL;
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

static struct type *control_byte_of(struct type *bucket)
{
	struct type model = { .kind = TYPE_INTEGER,
			      .language = LANGUAGE_RUST,
			      .short_name = "u8",
			      .bytes = 1,
			      .target = bucket };

	return type_pool_add(bucket->pool, &model);
}

/* Standard containers that store bytes, and name their element only as a template argument. */
static void restore_element_type(struct type *type, Dwarf_Die *die, member_list *members)
{
	bool is_buffer = starts_with(type->short_name, "__aligned_membuf<") ||
			 starts_with(type->short_name, "__aligned_buffer<");
	bool is_vector =
		type->language == LANGUAGE_RUST && starts_with(type->short_name, "RawVec<");
	bool is_table =
		type->language == LANGUAGE_RUST && starts_with(type->short_name, "RawTable<");
	struct type *element;

	if (!members->count || !(is_buffer || is_vector || is_table))
		return;
	element = first_template_argument(type->source, die);
	if (element && is_table)
		element = element->bytes ? control_byte_of(element) : NULL;
	if (element && !is_buffer)
		members->items[0].type = retarget(members->items[0].type, element, 0);
	else if (element)
		members->items[members->count - 1].type = element;
}

void dwarf_read_members(struct type *type, member_list *members)
{
	Dwarf_Die die = dwarf_type_die(type);
	member_list found = { 0 };

	add_members(type->source, &die, 0, &found);
	restore_element_type(type, &die, &found);
	*members = found;
}
