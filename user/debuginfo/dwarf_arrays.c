/* DWARF's arrays. Fortran's may be a descriptor: a record with a pointer to the data, and bounds.
 */
#include <sys/param.h>

#include "debuginfo/die.h"
#include "debuginfo/dwarf_types_private.h"

#define DESCRIPTOR_NAME "array descriptor"

enum {
	ARRAY_MAX_DIMENSIONS = 15, /* Fortran's most */
	DESCRIPTOR_MAX_BYTES = 1024,
};

static uint64_t element_count(Dwarf_Die *range, bool is_fortran)
{
	Dwarf_Word count, lowest = is_fortran;

	if (die_number(range, DW_AT_count, &count))
		return count;
	if (die_has(range, DW_AT_lower_bound) && !die_number(range, DW_AT_lower_bound, &lowest))
		return 0;
	return die_number(range, DW_AT_upper_bound, &count) ? count - lowest + 1 : 0;
}

/* Where the word of the descriptor that this attribute starts from ends; 0 if it reads none. */
static uint64_t word_end(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!die_own_attribute(die, name, &attribute) ||
	    dwarf_getlocation(&attribute, &ops, &count) != 0 || count < 2 ||
	    ops[0].atom != DW_OP_push_object_address)
		return 0;
	if (ops[1].atom == DW_OP_deref)
		return 8;
	return ops[1].atom == DW_OP_plus_uconst && ops[1].number < DESCRIPTOR_MAX_BYTES
		       ? ops[1].number + 8
		       : 0;
}

/* Compilers differ in all but the place of the pointer, so the rest is one array of words. */
static struct type *read_descriptor(struct dwarf_types *types, Dwarf_Die *die, struct type *element)
{
	struct type word = { .kind = TYPE_INTEGER, .short_name = "integer(kind=8)", .bytes = 8 };
	struct type model = { .kind = TYPE_RECORD,
			      .language = LANGUAGE_FORTRAN,
			      .short_name = DESCRIPTOR_NAME,
			      .bytes = 16,
			      .has_members = true };
	struct member data = { .name = "data", .type = type_pointer_to(element) };
	struct member bounds = { .name = "bounds", .offset = 8 };

	die_each_child(range, die)
	{
		model.bytes = MAX(model.bytes, word_end(&range, DW_AT_upper_bound));
		model.bytes = MAX(model.bytes, word_end(&range, DW_AT_byte_stride));
	}
	bounds.type = type_array_of(type_pool_add(types->pool, &word), model.bytes / 8 - 1);
	vec_push(&model.members, data);
	vec_push(&model.members, bounds);
	return type_pool_add(types->pool, &model);
}

struct type *type_described(struct type *type)
{
	return type->kind == TYPE_RECORD && !type->reader &&
			       same_text(type->short_name, DESCRIPTOR_NAME)
		       ? type_pointee(type->members.items[0].type)
		       : NULL;
}

struct type *dwarf_read_array(struct dwarf_types *types, Dwarf_Die *die)
{
	bool is_fortran = die_language(die) == LANGUAGE_FORTRAN;
	struct type *type = dwarf_type_of(types, die);
	uint64_t counts[ARRAY_MAX_DIMENSIONS] = { 0 };
	size_t dimensions = 0;

	if (word_end(die, DW_AT_data_location) == 8)
		return read_descriptor(types, die, type);
	die_each_child(range, die)
	{
		if (dimensions == ARRAY_MAX_DIMENSIONS)
			break;
		counts[dimensions++] = element_count(&range, is_fortran);
	}
	dimensions = dimensions ?: 1;
	/* Fortran's first index runs fastest. */
	for (size_t i = 0; i < dimensions; i++)
		type = type_array_of(type, counts[is_fortran ? i : dimensions - 1 - i]);
	return type;
}
