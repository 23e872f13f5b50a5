#include "debuginfo/die_reader.h"

#include <dwarf.h>

#include "debuginfo/dwarf_sections.h"
#include "util/table.h"
#include "util/vec.h"

enum {
	MAX_KNOWN_ABBREVIATIONS = 32 << 10,
	MAX_ORIGINS = 16,
	RECENT_UNITS = 61,
	VARIES = UINT16_MAX,
};

/* A cursor stays in registers only if no call takes its address. */
#define HOT static inline __attribute__((always_inline))

struct abbreviation {
	const uint8_t *columns; /* pairs of a name and a form */
	uint64_t name_bits;	/* spares most searches for an attribute that it lacks */
	uint32_t code;
	uint16_t tag;
	uint16_t value_bytes; /* of all its attributes, or VARIES */
	bool has_children;
};

struct unit {
	Dwarf_CU *cu;

	const uint8_t *start, *end; /* NULL if it is left to libdw */
	const uint8_t *columns_end;
	struct cursor unread; /* abbreviations */
	VEC(struct abbreviation) abbreviations;
	uint8_t form_bytes[DW_FORM_addrx4 + 1]; /* UINT8_MAX where that varies */
};

/* An entry, read up to its first value. */
struct entry {
	const struct abbreviation *abbreviation; /* NULL for the end of a list, or for damage */
	struct cursor values;
};

static struct {
	struct table units;
	struct unit *last;
	uint32_t recent[RECENT_UNITS]; /* ids; with LTO most references lead to another unit */
	size_t abbreviation_count;
} known = { .units = { .record_bytes = sizeof(struct unit), .key_bytes = sizeof(Dwarf_CU *) } };

void die_reader_forget(void)
{
	table_each(struct unit, unit, &known.units)
		vec_free(&unit->abbreviations);
	table_clear(&known.units);
	known.last = NULL;
	known.abbreviation_count = 0;
}

static void size_forms(struct unit *unit, int version, uint8_t address_bytes, uint8_t offset_bytes)
{
	const struct {
		uint8_t bytes, forms[6];
	} sizes[] = {
		{ 0, { DW_FORM_flag_present, DW_FORM_implicit_const } },
		{ 1, { DW_FORM_data1, DW_FORM_ref1, DW_FORM_flag, DW_FORM_strx1, DW_FORM_addrx1 } },
		{ 2, { DW_FORM_data2, DW_FORM_ref2, DW_FORM_strx2, DW_FORM_addrx2 } },
		{ 3, { DW_FORM_strx3, DW_FORM_addrx3 } },
		{ 4,
		  { DW_FORM_data4, DW_FORM_ref4, DW_FORM_ref_sup4, DW_FORM_strx4,
		    DW_FORM_addrx4 } },
		{ 8, { DW_FORM_data8, DW_FORM_ref8, DW_FORM_ref_sig8, DW_FORM_ref_sup8 } },
		{ 16, { DW_FORM_data16 } },
		{ address_bytes, { DW_FORM_addr } },
		{ version == 2 ? address_bytes : offset_bytes, { DW_FORM_ref_addr } },
		{ offset_bytes,
		  { DW_FORM_strp, DW_FORM_line_strp, DW_FORM_strp_sup, DW_FORM_sec_offset } },
	};

	memset(unit->form_bytes, UINT8_MAX, sizeof(unit->form_bytes));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (const uint8_t *form = sizes[i].forms; *form; form++)
			unit->form_bytes[*form] = sizes[i].bytes;
	}
}

static void open_unit(struct unit *unit)
{
	const struct dwarf_sections *sections = dwarf_sections_of(dwarf_cu_getdwarf(unit->cu));
	Dwarf_Off first_abbreviation;
	uint8_t address_bytes, offset_bytes;
	Dwarf_Half version;
	Dwarf_Die root;

	if (!dwarf_cu_die(unit->cu, &root, &version, &first_abbreviation, &address_bytes,
			  &offset_bytes, NULL, NULL))
		return;
	const uint8_t *start = (const uint8_t *)root.addr - dwarf_cuoffset(&root);
	struct cursor in =
		section_from(&sections->info, (uintptr_t)start - (uintptr_t)sections->info.bytes);

	cursor_take(&in, offset_bytes == 8 ? 4 : 0);
	uint64_t length = cursor_number(&in, offset_bytes);

	unit->unread = section_from(&sections->abbreviations, first_abbreviation);
	if (in.failed || length > in.left || !unit->unread.left)
		return;
	unit->start = start;
	unit->end = in.at + length;
	unit->columns_end = unit->unread.at + unit->unread.left;
	size_forms(unit, version, address_bytes, offset_bytes);
}

static struct unit *find_unit(Dwarf_CU *cu)
{
	uint32_t *recent = &known.recent[(uintptr_t)cu % RECENT_UNITS];
	bool added;

	known.last = *recent <= known.units.count ? table_at(&known.units, *recent) : NULL;
	if (known.last && known.last->cu == cu)
		return known.last;
	if (known.abbreviation_count > MAX_KNOWN_ABBREVIATIONS)
		die_reader_forget();
	known.last = table_put(&known.units, &cu, &added);
	*recent = table_id(&known.units, known.last);
	if (added && cu)
		open_unit(known.last);
	return known.last;
}

/* It lasts until the next call. NULL if the entry is left to libdw. */
static inline struct unit *unit_of(const Dwarf_Die *die)
{
	struct unit *unit =
		known.last && known.last->cu == die->cu ? known.last : find_unit(die->cu);
	const uint8_t *at = die->addr;

	return at >= unit->start && at < unit->end ? unit : NULL;
}

static inline unsigned int fixed_bytes(const struct unit *unit, uint64_t form)
{
	if (form < sizeof(unit->form_bytes))
		return unit->form_bytes[form] == UINT8_MAX ? VARIES : unit->form_bytes[form];
	return form == DW_FORM_GNU_ref_alt || form == DW_FORM_GNU_strp_alt
		       ? unit->form_bytes[DW_FORM_strp]
		       : VARIES;
}

/* How many bytes are left of a value of varying size, once its length is read. */
HOT uint64_t varying_bytes(uint64_t form, struct cursor *values)
{
	switch (form) {
	case DW_FORM_string:
		cursor_string(values);
		return 0;
	case DW_FORM_block1:
		return cursor_number(values, 1);
	case DW_FORM_block2:
		return cursor_number(values, 2);
	case DW_FORM_block4:
		return cursor_number(values, 4);
	case DW_FORM_block:
	case DW_FORM_exprloc:
		return cursor_leb128(values, false);
	case DW_FORM_sdata:
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		cursor_leb128(values, false);
		return 0;
	default:
		return UINT64_MAX;
	}
}

static const struct abbreviation *read_abbreviation(struct unit *unit)
{
	struct cursor in = unit->unread;
	struct abbreviation next = { .code = cursor_leb128(&in, false) };
	uint64_t value_bytes = 0;

	unit->unread.left = 0;
	if (!next.code)
		return NULL;
	next.tag = cursor_leb128(&in, false);
	next.has_children = cursor_number(&in, 1) == DW_CHILDREN_yes;
	next.columns = in.at;
	for (;;) {
		uint64_t name = cursor_leb128(&in, false), form = cursor_leb128(&in, false);

		if (!name && !form)
			break;
		if (form == DW_FORM_implicit_const)
			cursor_leb128(&in, true);
		next.name_bits |= 1ULL << name % 64;
		value_bytes += fixed_bytes(unit, form);
	}
	if (in.failed)
		return NULL;
	next.value_bytes = value_bytes < VARIES ? value_bytes : VARIES;
	unit->unread = in;
	known.abbreviation_count++;
	vec_push(&unit->abbreviations, next);
	return vec_last(&unit->abbreviations);
}

static const struct abbreviation *search_abbreviation(struct unit *unit, uint64_t code)
{
	const struct abbreviation *found;

	vec_each(candidate, &unit->abbreviations) {
		if (candidate->code == code)
			return candidate;
	}
	while ((found = read_abbreviation(unit)) && found->code != code)
		;
	return found;
}

HOT struct entry entry_at(struct unit *unit, const uint8_t *at)
{
	struct entry entry = { .values = { .at = at, .left = unit->end - at } };
	uint64_t code = cursor_leb128(&entry.values, false);

	/* Compilers number them from 1. */
	if (code - 1 < unit->abbreviations.count &&
	    unit->abbreviations.items[code - 1].code == code)
		entry.abbreviation = &unit->abbreviations.items[code - 1];
	else if (code && !(entry.abbreviation = search_abbreviation(unit, code)))
		entry.values.failed = true;
	return entry;
}

/* Stops at the value of that attribute. If there is none, returns false and stops after the last.
 */
HOT bool seek(const struct unit *unit, struct entry *entry, unsigned int wanted,
	      Dwarf_Attribute *found)
{
	struct cursor columns = { .at = entry->abbreviation->columns,
				  .left = unit->columns_end - entry->abbreviation->columns };

	while (!entry->values.failed) {
		uint64_t name = cursor_leb128(&columns, false),
			 form = cursor_leb128(&columns, false);
		const uint8_t *value = entry->values.at;

		if (!name && !form)
			break;
		if (form == DW_FORM_implicit_const) {
			value = columns.at;
			cursor_leb128(&columns, true);
		} else if (form == DW_FORM_indirect) {
			form = cursor_leb128(&entry->values, false);
			value = entry->values.at;
			entry->values.failed |= form == DW_FORM_implicit_const;
		}
		if (wanted && name == wanted) {
			*found = (Dwarf_Attribute){ name, form, (uint8_t *)value, unit->cu };
			return !entry->values.failed;
		}
		unsigned int bytes = fixed_bytes(unit, form);

		cursor_take(&entry->values,
			    bytes == VARIES ? varying_bytes(form, &entry->values) : bytes);
	}
	return false;
}

static inline bool may_have(const struct entry *entry, unsigned int name)
{
	return entry->abbreviation && entry->abbreviation->name_bits >> name % 64 & 1;
}

/* These give what follows, or NULL for damage. */
HOT const uint8_t *skip_values(const struct unit *unit, struct entry entry)
{
	if (entry.abbreviation->value_bytes == VARIES)
		seek(unit, &entry, 0, NULL);
	else
		cursor_take(&entry.values, entry.abbreviation->value_bytes);
	return entry.values.failed ? NULL : entry.values.at;
}

HOT const uint8_t *stated_sibling(const struct unit *unit, struct entry entry)
{
	Dwarf_Attribute attribute;

	if (!may_have(&entry, DW_AT_sibling) || !seek(unit, &entry, DW_AT_sibling, &attribute) ||
	    attribute.form < DW_FORM_ref1 || attribute.form > DW_FORM_ref_udata)
		return NULL;
	uint64_t offset = attribute.form == DW_FORM_ref_udata
				  ? cursor_leb128(&entry.values, false)
				  : cursor_number(&entry.values, fixed_bytes(unit, attribute.form));

	return offset >= (uint64_t)(entry.values.at - unit->start) &&
			       offset <= (uint64_t)(unit->end - unit->start)
		       ? unit->start + offset
		       : NULL;
}

static const uint8_t *skip_tree(struct unit *unit, const uint8_t *at)
{
	ptrdiff_t depth = 0;

	do {
		struct entry entry = entry_at(unit, at);

		if (!entry.abbreviation) {
			at = entry.values.failed ? NULL : entry.values.at;
			depth--;
		} else if (!entry.abbreviation->has_children ||
			   !(at = stated_sibling(unit, entry))) {
			at = skip_values(unit, entry);
			depth += entry.abbreviation->has_children;
		}
	} while (at && depth > 0);
	return depth ? NULL : at;
}

static bool move_to(struct unit *unit, const uint8_t *at, Dwarf_Die *result)
{
	if (!at || !entry_at(unit, at).abbreviation)
		return false;
	*result = (Dwarf_Die){ .addr = (uint8_t *)at, .cu = unit->cu };
	return true;
}

int die_tag(Dwarf_Die *die)
{
	struct unit *unit = unit_of(die);

	if (!unit)
		return dwarf_tag(die);
	struct entry entry = entry_at(unit, die->addr);

	return entry.abbreviation ? entry.abbreviation->tag : 0;
}

bool die_child(Dwarf_Die *die, Dwarf_Die *child)
{
	struct unit *unit = unit_of(die);

	if (!unit)
		return dwarf_child(die, child) == 0;
	struct entry entry = entry_at(unit, die->addr);

	return entry.abbreviation && entry.abbreviation->has_children &&
	       move_to(unit, skip_values(unit, entry), child);
}

bool die_sibling(Dwarf_Die *die, Dwarf_Die *sibling)
{
	struct unit *unit = unit_of(die);

	return unit ? move_to(unit, skip_tree(unit, die->addr), sibling)
		    : dwarf_siblingof(die, sibling) == 0;
}

Dwarf_Attribute *die_own_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Attribute *attribute)
{
	struct unit *unit = unit_of(die);

	if (!unit)
		return dwarf_attr(die, name, attribute);
	struct entry entry = entry_at(unit, die->addr);

	return may_have(&entry, name) && seek(unit, &entry, name, attribute) ? attribute : NULL;
}

Dwarf_Attribute *die_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Attribute *attribute)
{
	Dwarf_Die origin;

	for (int i = 0; i <= MAX_ORIGINS && die; i++) {
		struct unit *unit = unit_of(die);

		if (!unit)
			return dwarf_attr_integrate(die, name, attribute);
		struct entry entry = entry_at(unit, die->addr), first = entry, second = entry;

		if (may_have(&entry, name) && seek(unit, &entry, name, attribute))
			return attribute;
		if (!(may_have(&first, DW_AT_abstract_origin) &&
		      seek(unit, &first, DW_AT_abstract_origin, attribute)) &&
		    !(may_have(&second, DW_AT_specification) &&
		      seek(unit, &second, DW_AT_specification, attribute)))
			break;
		die = dwarf_formref_die(attribute, &origin);
	}
	return NULL;
}
