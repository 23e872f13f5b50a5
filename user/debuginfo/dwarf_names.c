#include "debuginfo/dwarf_names.h"

#include <string.h>

#include "debuginfo/die.h"
#include "debuginfo/die_directory.h"
#include "util/bisect.h"
#include "util/scope.h"
#include "util/table.h"

enum {
	SCAN_MAX_ENTRIES = 3 << 20,
	TYPEDEF_MAX_DISTANCE = 256,
};

struct children {
	void *parent;

	VEC(void *) addresses; /* ascending */
};

struct dwarf_names {
	struct debug_info *info;
	struct table children;
	struct die_directory records; /* by the hash of their names */
	size_t scanned_entries;
};

struct dwarf_names *dwarf_names_create(struct debug_info *info)
{
	return mem_new(struct dwarf_names, .info = info,
		       .children = TABLE(struct children, addresses),
		       .records = die_directory_of(info, "records"));
}

void dwarf_names_destroy(struct dwarf_names *names)
{
	if (!names)
		return;
	table_each(struct children, children, &names->children)
		vec_free(&children->addresses);
	table_clear(&names->children);
	die_directory_clear(&names->records);
	free(names);
}

static const struct children *children_of(struct dwarf_names *names, Dwarf_Die *parent)
{
	bool added;
	struct children *children = table_put(&names->children, &parent->addr, &added);

	if (added) {
		die_each_child(child, parent) vec_push(&children->addresses, child.addr);
	}
	return children;
}

static Dwarf_Die child_at(const struct children *children, size_t index, const Dwarf_Die *relative)
{
	return (Dwarf_Die){ .addr = children->addresses.items[index], .cu = relative->cu };
}

/* How many of the children start at or before `die`. */
static size_t count_up_to(const struct children *children, const Dwarf_Die *die)
{
	return bisect(at, children->addresses.count, children->addresses.items[at] <= die->addr);
}

static const char *name_if_typedef_of(Dwarf_Die candidate, const Dwarf_Die *die)
{
	Dwarf_Die target;

	if (die_tag(&candidate) != DW_TAG_typedef ||
	    !die_reference(&candidate, DW_AT_type, &target))
		return NULL;
	return target.addr == die->addr ? die_name(&candidate) : NULL;
}

/* gcc puts it soon after the record, and clang just before. */
static const char *typedef_near(const struct children *siblings, size_t index, const Dwarf_Die *die)
{
	const char *name = NULL;

	for (size_t distance = 1; !name && distance < TYPEDEF_MAX_DISTANCE; distance++) {
		if (index + distance < siblings->addresses.count)
			name = name_if_typedef_of(child_at(siblings, index + distance, die), die);
		if (!name && distance <= index)
			name = name_if_typedef_of(child_at(siblings, index - distance, die), die);
	}
	return name;
}

/* What a scope adds to the names in it; NULL for nothing. */
static const char *scope_name(Dwarf_Die *scope)
{
	int tag = die_tag(scope);

	if (tag == DW_TAG_namespace)
		return die_name(scope) ?: "(anonymous namespace)";
	return tag_is_record(tag) ? die_name(scope) : NULL;
}

static char *join_names(const char *prefix, const char *name)
{
	return prefix ? str_format("%s::%s", prefix, name) : str_copy(name);
}

char *dwarf_names_qualify(struct dwarf_names *names, Dwarf_Die *die)
{
	enum language language = die_language(die);
	scoped_free char *prefix = NULL;
	Dwarf_Die declared = *die, scope;
	const char *name = die_name(die);

	if (name && (language == LANGUAGE_C || language == LANGUAGE_GO))
		return str_copy(name);
	die_reference(die, DW_AT_specification, &declared);
	if (!dwarf_diecu(&declared, &scope, NULL, NULL))
		return NULL;
	for (int depth = 0; depth < TYPE_MAX_DEPTH; depth++) {
		const struct children *children = children_of(names, &scope);
		size_t count = count_up_to(children, &declared);

		if (!count)
			break;
		scope = child_at(children, count - 1, &declared);
		if (scope.addr == declared.addr) {
			name = name ?: typedef_near(children, count - 1, &declared);
			break;
		}
		if (scope_name(&scope)) {
			scoped_free char *shorter = prefix;

			prefix = join_names(shorter, scope_name(&scope));
		}
	}
	return name ? join_names(prefix, name) : NULL;
}

static Dwarf_Word size_of(Dwarf_Die *record)
{
	Dwarf_Word bytes;

	return die_number(record, DW_AT_byte_size, &bytes) ? bytes : UINT64_MAX;
}

static void add_record(struct dwarf_names *names, Dwarf_Die *die, const char *name)
{
	uint64_t hash = str_hash(name, 0);
	bool added;
	struct directory_entry *record = table_put(&names->records.found, &hash, &added);

	if (added)
		record->die = *die;
	else if (size_of(die) != size_of(&record->die))
		record->is_ambiguous = true;
}

static void scan_scope(struct dwarf_names *names, Dwarf_Die *scope, const char *prefix, int depth)
{
	bool records_nest = die_language(scope) != LANGUAGE_C;

	die_each_child(child, scope)
	{
		scoped_free char *name = NULL;

		if (names->scanned_entries++ > SCAN_MAX_ENTRIES)
			return;
		if (!scope_name(&child) || die_has(&child, DW_AT_declaration))
			continue;
		name = die_has(&child, DW_AT_specification)
			       ? dwarf_names_qualify(names, &child)
			       : join_names(prefix, scope_name(&child));
		if (name && die_is_record(&child))
			add_record(names, &child, name);
		if (records_nest && depth < TYPE_MAX_DEPTH)
			scan_scope(names, &child, name, depth + 1);
	}
}

static void scan_units(struct dwarf_names *names)
{
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;
	uint8_t kind;

	while (names->scanned_entries < SCAN_MAX_ENTRIES &&
	       debug_info_next_unit(names->info, &cursor, &unit))
		scan_scope(names, &unit, NULL, 0);
	cursor = NULL;
	while (names->scanned_entries < SCAN_MAX_ENTRIES &&
	       !dwarf_get_units(debug_info_dwarf(names->info), cursor, &cursor, NULL, &kind, &unit,
				NULL)) {
		if (kind == DW_UT_type && unit.addr)
			scan_scope(names, &unit, NULL, 0);
	}
	if (names->scanned_entries >= SCAN_MAX_ENTRIES)
		debug_info_tell_limit(
			names->info,
			"its debug info is too large to search in full for types that a unit only declares, so some stay incomplete-type");
}

bool dwarf_names_find_record(struct dwarf_names *names, const char *name, Dwarf_Die *die)
{
	die_directory_load(&names->records);
	if (!names->records.is_complete) {
		scan_units(names);
		die_directory_complete(&names->records);
	}
	return die_directory_find(&names->records, str_hash(name, 0), die);
}
