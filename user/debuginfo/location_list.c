#include "debuginfo/location_list.h"

#include "debuginfo/die.h"

enum {
	ADDRESS_BYTES = 8
};

/*
 * The operands of an operation: a digit for so many bytes, which a minus makes signed; u and s for
 * LEB128; o for an offset; b and B for a block after a length of one byte or in LEB128.
 */
static const char *operands_of(uint8_t atom)
{
	static const char *const operands[256] = {
		[DW_OP_addr] = "8",
		[DW_OP_const1u] = "1",
		[DW_OP_const1s] = "-1",
		[DW_OP_const2u] = "2",
		[DW_OP_const2s] = "-2",
		[DW_OP_const4u] = "4",
		[DW_OP_const4s] = "-4",
		[DW_OP_const8u] = "8",
		[DW_OP_const8s] = "8",
		[DW_OP_constu] = "u",
		[DW_OP_consts] = "s",
		[DW_OP_pick] = "1",
		[DW_OP_plus_uconst] = "u",
		[DW_OP_bra] = "2",
		[DW_OP_skip] = "2",
		[DW_OP_breg0... DW_OP_breg31] = "s",
		[DW_OP_regx] = "u",
		[DW_OP_fbreg] = "s",
		[DW_OP_bregx] = "us",
		[DW_OP_piece] = "u",
		[DW_OP_deref_size] = "1",
		[DW_OP_xderef_size] = "1",
		[DW_OP_call2] = "2",
		[DW_OP_call4] = "4",
		[DW_OP_call_ref] = "o",
		[DW_OP_bit_piece] = "uu",
		[DW_OP_implicit_value] = "B",
		[DW_OP_implicit_pointer] = "os",
		[DW_OP_GNU_implicit_pointer] = "os",
		[DW_OP_addrx] = "u",
		[DW_OP_GNU_addr_index] = "u",
		[DW_OP_constx] = "u",
		[DW_OP_GNU_const_index] = "u",
		[DW_OP_const_type] = "ub",
		[DW_OP_GNU_const_type] = "ub",
		[DW_OP_regval_type] = "uu",
		[DW_OP_GNU_regval_type] = "uu",
		[DW_OP_deref_type] = "1u",
		[DW_OP_GNU_deref_type] = "1u",
		[DW_OP_xderef_type] = "1u",
		[DW_OP_convert] = "u",
		[DW_OP_GNU_convert] = "u",
		[DW_OP_reinterpret] = "u",
		[DW_OP_GNU_reinterpret] = "u",
		[DW_OP_GNU_parameter_ref] = "4",
		[DW_OP_GNU_variable_value] = "o",
	};
	bool is_known = (atom >= DW_OP_addr && atom <= DW_OP_reinterpret) ||
			atom == DW_OP_GNU_push_tls_address || atom == DW_OP_GNU_uninit;

	return operands[atom] ?: is_known ? "" : NULL;
}

static uint64_t read_operand(const struct location_list *list, struct cursor *in, const char *shape)
{
	switch (*shape) {
	case 'u':
	case 's':
		return cursor_leb128(in, *shape == 's');
	case 'o':
		return cursor_number(in, list->reference_bytes);
	case 'b':
	case 'B':
		cursor_take(in, *shape == 'b' ? cursor_number(in, 1) : cursor_leb128(in, false));
		return 0;
	default:
		return cursor_number(in, *shape - '0');
	}
}

static bool is_entry_value(const Dwarf_Op *op)
{
	return op->atom == DW_OP_entry_value || op->atom == DW_OP_GNU_entry_value;
}

static void resolve_entry_value(Dwarf_Op *op, struct cursor inner)
{
	Dwarf_Op only = { .atom = cursor_number(&inner, 1) };
	uint16_t number;

	if (only.atom == DW_OP_regx)
		only.number = cursor_leb128(&inner, false);
	if (!inner.left && !inner.failed && op_is_register(&only, &number))
		*op = (Dwarf_Op){ .atom = OP_ENTRY_REGISTER, .number = number };
}

/* `number` gets its first operand, and the rest are dropped. */
static void read_op(const struct location_list *list, struct cursor *in, Dwarf_Op *op)
{
	*op = (Dwarf_Op){ .atom = cursor_number(in, 1) };
	const char *shape = operands_of(op->atom);

	if (is_entry_value(op)) {
		resolve_entry_value(op, cursor_slice(in, cursor_leb128(in, false), 1));
	} else if (!shape) {
		in->failed = true;
	} else if (*shape == '-') {
		uint64_t sign = 1ULL << ((shape[1] - '0') * 8 - 1);

		op->number = (read_operand(list, in, shape + 1) ^ sign) - sign;
	} else if (*shape) {
		op->number = read_operand(list, in, shape);
		if (shape[1])
			read_operand(list, in, shape + 1);
	}
}

static void read_ops(struct location_list *list, struct cursor in)
{
	for (list->op_count = 0; in.left && !in.failed && list->op_count < LOCATION_MAX_OPS;)
		read_op(list, &in, &list->ops[list->op_count++]);
	if (in.left || in.failed)
		list->op_count = 0;
}

/* What follows the offset that an attribute of the unit gives; a failed cursor if it has none. */
static struct cursor unit_table(Dwarf_Die *unit, unsigned int name,
				const struct section_bytes *section)
{
	Dwarf_Word offset = UINT64_MAX;

	die_number(unit, name, &offset);
	return section_from(section, offset);
}

static void find_list(struct location_list *list, Dwarf_Die *unit, int version)
{
	const struct dwarf_sections sections = *dwarf_sections_of(dwarf_cu_getdwarf(unit->cu));
	const struct section_bytes *lists =
		version >= 5 ? &sections.location_lists : &sections.old_location_lists;
	struct cursor value = section_from(&sections.info, (uintptr_t)list->attribute.valp -
								   (uintptr_t)sections.info.bytes);
	Dwarf_Attribute low;

	if (value.failed)
		return;
	if (list->attribute.form == DW_FORM_sec_offset) {
		list->in = section_from(lists, cursor_number(&value, list->offset_bytes));
	} else if (list->attribute.form == DW_FORM_loclistx) {
		struct cursor offsets = list->in = unit_table(unit, DW_AT_loclists_base, lists);

		cursor_slice(&offsets, cursor_leb128(&value, false), list->offset_bytes);
		cursor_take(&list->in, cursor_number(&offsets, list->offset_bytes));
		list->in.failed |= offsets.failed;
	} else {
		return;
	}
	list->kind = version >= 5 ? LIST_NEW : LIST_OLD;
	list->addresses = unit_table(unit, DW_AT_addr_base, &sections.addresses);
	if (dwarf_formaddr(die_own_attribute(unit, DW_AT_low_pc, &low), &list->base))
		list->base = 0;
}

void location_list_open(struct location_list *list, const Dwarf_Attribute *attribute)
{
	uint8_t address_bytes = 0;
	Dwarf_Half version = 0;
	Dwarf_Block block;
	Dwarf_Die unit;

	list->attribute = *attribute;
	list->kind = LIST_BY_LIBDW;
	list->libdw_offset = 0;
	dwarf_cu_die(attribute->cu, &unit, &version, NULL, &address_bytes, &list->offset_bytes,
		     NULL, NULL);
	if (address_bytes != ADDRESS_BYTES)
		return;
	list->reference_bytes = version == 2 ? address_bytes : list->offset_bytes;
	if (dwarf_formblock(&list->attribute, &block)) {
		find_list(list, &unit, version);
		return;
	}
	list->kind = LIST_LONE;
	list->in = (struct cursor){ .at = block.data, .left = block.length };
}

static bool next_old(struct location_list *list)
{
	for (;;) {
		uint64_t start = cursor_u64(&list->in), end = cursor_u64(&list->in);

		if (list->in.failed || (!start && !end))
			return false;
		if (start == UINT64_MAX) {
			list->base = end;
			continue;
		}
		list->range = (struct code_range){ list->base + start, list->base + end };
		read_ops(list, cursor_slice(&list->in, cursor_number(&list->in, 2), 1));
		return true;
	}
}

static uint64_t read_address(struct location_list *list, bool is_index)
{
	struct cursor addresses = list->addresses;

	if (!is_index)
		return cursor_u64(&list->in);
	cursor_slice(&addresses, cursor_leb128(&list->in, false), ADDRESS_BYTES);
	uint64_t address = cursor_u64(&addresses);

	list->in.failed |= addresses.failed;
	return address;
}

static bool next_new(struct location_list *list)
{
	struct code_range *range = &list->range;
	struct cursor *in = &list->in;
	uint64_t kind;

	while ((kind = cursor_number(in, 1)) == DW_LLE_base_address || kind == DW_LLE_base_addressx)
		list->base = read_address(list, kind == DW_LLE_base_addressx);
	if (kind == DW_LLE_offset_pair) {
		range->start = list->base + cursor_leb128(in, false);
		range->end = list->base + cursor_leb128(in, false);
	} else if (kind == DW_LLE_start_length || kind == DW_LLE_startx_length) {
		range->start = read_address(list, kind == DW_LLE_startx_length);
		range->end = range->start + cursor_leb128(in, false);
	} else if (kind == DW_LLE_start_end || kind == DW_LLE_startx_endx) {
		range->start = read_address(list, kind == DW_LLE_startx_endx);
		range->end = read_address(list, kind == DW_LLE_startx_endx);
	} else if (kind == DW_LLE_default_location) {
		*range = (struct code_range){ 0, UINT64_MAX };
	} else {
		return false;
	}
	read_ops(list, cursor_slice(in, cursor_leb128(in, false), 1));
	return !in->failed;
}

static bool next_by_libdw(struct location_list *list)
{
	Dwarf_Attribute inner;
	Dwarf_Block block;
	Dwarf_Op *ops;
	size_t count;

	list->libdw_offset = dwarf_getlocations(&list->attribute, list->libdw_offset, &list->base,
						&list->range.start, &list->range.end, &ops, &count);
	if (list->libdw_offset <= 0)
		return false;
	list->op_count = count <= LOCATION_MAX_OPS ? count : 0;
	for (size_t i = 0; i < list->op_count; i++) {
		list->ops[i] = ops[i];
		if (is_entry_value(&ops[i]) &&
		    !dwarf_getlocation_attr(&list->attribute, &ops[i], &inner) &&
		    !dwarf_formblock(&inner, &block))
			resolve_entry_value(&list->ops[i], (struct cursor){ .at = block.data,
									    .left = block.length });
	}
	return true;
}

bool location_list_next(struct location_list *list)
{
	switch (list->kind) {
	case LIST_LONE:
		list->kind = LIST_ENDED;
		list->range = (struct code_range){ 0, UINT64_MAX };
		read_ops(list, list->in);
		return true;
	case LIST_OLD:
		return next_old(list);
	case LIST_NEW:
		return next_new(list);
	case LIST_BY_LIBDW:
		return next_by_libdw(list);
	default:
		return false;
	}
}
