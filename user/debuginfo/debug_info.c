#include "debuginfo/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>

#include "debuginfo/debug_file.h"
#include "debuginfo/debug_info_private.h"
#include "debuginfo/die.h"
#include "debuginfo/split_file.h"
#include "util/trouble.h"

enum {
	/* Reading a unit's header maps its neighbourhood too, which adds up to the whole file. */
	UNITS_BETWEEN_TRIMS = 32,
};

struct unit_record {
	Dwarf_Off offset;

	struct debug_unit *unit;
};

/* `what` is a part of the binary's debug info, which gave this -errno. */
static void tell_unreadable(const struct debug_info *info, const char *what, int error)
{
	if (error_is_transient(error))
		finder_transient_failure(info->finder, info->path, error);
	else
		finder_warn(info->finder, "%s: %s is %s, so it lacks types", info->path, what,
			    error == -EFBIG ? "too large once inflated" : "damaged");
}

static void open_shared_file(struct debug_info *info)
{
	char build_id[BUILD_ID_TEXT_BYTES];
	const char *link;
	const void *id;
	ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(info->image.dwarf, &link, &id);

	if (id_bytes <= 0)
		return;
	build_id_format(id, id_bytes, build_id);
	info->shared_file = debug_file_shared(info->finder, build_id, link, info->path);
	if (!info->shared_file) {
		finder_warn(
			info->finder,
			"%s: some types are in %s, which was not found; put it in a --debug-dir",
			info->path, link);
		return;
	}
	int error = dwarf_image_open(&info->shared_image, info->shared_file, NULL, info->finder);

	if (error)
		tell_unreadable(info, link, error);
	else
		dwarf_setalt(info->image.dwarf, info->shared_image.dwarf);
}

static void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	table_each(struct unit_record, record, &info->units) {
		die_index_clear(&record->unit->functions);
		line_table_close(record->unit->lines);
		free(record->unit);
	}
	table_clear(&info->units);
	blob_close(&info->checkpoints);
	table_clear(&info->split_units);
	inlined_calls_clear(&info->inlined);
	range_index_clear(&info->unit_ranges);
	dwarf_image_close(&info->image);
	dwarf_image_close(&info->shared_image);
	elf_file_close(info->shared_file);
	free(info);
}

static void count_unit(struct debug_info *info)
{
	if (++info->units_passed % UNITS_BETWEEN_TRIMS == 0)
		dwarf_image_trim(&info->image);
}

/* libdw reads every unit's header before the one that it is asked for. False if it has none. */
static bool read_unit_headers(struct debug_info *info)
{
	Dwarf_CU *unit = NULL;

	while (!dwarf_get_units(info->image.dwarf, unit, &unit, NULL, NULL, NULL, NULL))
		count_unit(info);
	return info->units_passed;
}

void debug_source_open(struct debug_source *source, const struct debug_info_origin *origin)
{
	source->dwarf_tried = true;
	if (!origin->file || !elf_file_has_dwarf(origin->file))
		return;
	struct debug_info *info = mem_alloc(1, sizeof(*info));

	info->finder = origin->finder;
	info->path = origin->path;
	info->bias = origin->bias;
	info->units = TABLE(struct unit_record, unit);
	info->split_units = TABLE_SET(Dwarf_CU *);
	int error = dwarf_image_open(&info->image, origin->file, origin->placer, info->finder);

	if (!error && read_unit_headers(info)) {
		open_shared_file(info);
		source->info = info;
		debug_source_trim(source);
		return;
	}
	tell_unreadable(info, "its debug info", error);
	source->is_damaged = true;
	debug_info_close(info);
}

void debug_source_trim(struct debug_source *source)
{
	elf_file_trim(source->file);
	if (!source->info)
		return;
	dwarf_image_trim(&source->info->image);
	dwarf_image_trim(&source->info->shared_image);
	elf_file_trim(source->info->shared_file);
	blob_trim(&source->info->checkpoints);
}

void debug_source_close(struct debug_source *source)
{
	debug_info_close(source->info);
	elf_file_close(source->file);
	source->info = NULL;
	source->file = NULL;
}

void debug_info_tell_limit(const struct debug_info *info, const char *text)
{
	finder_warn(info->finder, "%s: %s", info->path, text);
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
	return info->image.dwarf;
}

uint64_t debug_info_bias(const struct debug_info *info)
{
	return info->bias;
}

static void tell_missing_split(struct debug_info *info, const char *name)
{
	if (info->missing_split_told)
		return;
	info->missing_split_told = true;
	if (info->package == PACKAGE_UNREADABLE)
		finder_warn(
			info->finder,
			"%s: its types are in a .dwp package, which takes libdw 0.191 or later to read; put the .dwo files in a --debug-dir",
			info->path);
	else if (info->package == PACKAGE_NONE)
		finder_warn(
			info->finder,
			"%s: its types are in %s, which is missing or from another build; put it in a --debug-dir",
			info->path, name);
	else
		finder_warn(
			info->finder,
			"%s: its .dwp package lacks %s, so it may be from another build; put the right one, or that file, in a --debug-dir",
			info->path, name);
}

/* Returns whether there is a file to offer. */
static bool offer(struct debug_info *info, enum split_kind kind, struct elf_file *file)
{
	int error = split_file_offer(kind, file);

	if (error)
		tell_unreadable(info, "its split DWARF", error);
	return file && !error;
}

/* libdw looks for a unit's file only once, so it must be on offer then. */
static void open_split_unit(struct debug_info *info, Dwarf_Die *skeleton, const char *name)
{
	bool has_package = info->package == PACKAGE_UNSOUGHT &&
			   offer(info, SPLIT_PACKAGE, debug_file_package(info->finder, info->path));
	bool has_file = info->package != PACKAGE_IN_USE &&
			offer(info, SPLIT_UNIT,
			      debug_file_split(info->finder, name,
					       die_text(skeleton, DW_AT_comp_dir), info->path));
	Dwarf_Die split = { 0 };

	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	split_file_withdraw(SPLIT_UNIT);
	if (split_file_withdraw(SPLIT_PACKAGE))
		info->package = split.addr && !has_file ? PACKAGE_IN_USE : PACKAGE_OPENED;
	else if (info->package == PACKAGE_UNSOUGHT)
		info->package = has_package ? PACKAGE_UNREADABLE : PACKAGE_NONE;
	if (!split.addr)
		tell_missing_split(info, name);
}

/* The split unit of a skeleton, if its file is at hand; else the unit itself. */
static Dwarf_Die full_unit(struct debug_info *info, Dwarf_Die *unit)
{
	Dwarf_Die split = { 0 };
	uint8_t type;
	bool is_new;

	if (dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) ||
	    type != DW_UT_skeleton)
		return *unit;
	table_put(&info->split_units, &unit->cu, &is_new);
	if (is_new)
		open_split_unit(info, unit,
				die_text(unit, DW_AT_dwo_name)
					?: die_text(unit, DW_AT_GNU_dwo_name) ?: "");
	dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	return split.addr ? split : *unit;
}

bool debug_info_next_unit(struct debug_info *info, Dwarf_CU **cursor, Dwarf_Die *unit)
{
	uint8_t type;

	count_unit(info);
	while (!dwarf_get_units(info->image.dwarf, *cursor, cursor, NULL, &type, unit, NULL)) {
		if (unit->addr && type != DW_UT_type && type != DW_UT_split_type) {
			*unit = full_unit(info, unit);
			return true;
		}
	}
	return false;
}

/* The linker leaves code that it discarded at address 0 or 1. */
static bool add_range(struct range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
	if (start > 1)
		range_index_add(index, start, end, value);
	return start > 1 && start < end;
}

static bool add_die_ranges(struct range_index *index, Dwarf_Die *die, uint64_t value)
{
	Dwarf_Addr base, start, end;
	bool has_code = false;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		has_code |= add_range(index, start, end, value);
	return has_code;
}

bool die_index_add(struct die_index *index, Dwarf_Die *die)
{
	if (!add_die_ranges(&index->ranges, die, index->dies.count))
		return false;
	vec_push(&index->dies, *die);
	return true;
}

void die_index_clear(struct die_index *index)
{
	vec_free(&index->dies);
	range_index_clear(&index->ranges);
}

static void index_listed_units(struct debug_info *info)
{
	Dwarf_Aranges *listed;
	size_t count;

	if (dwarf_getaranges(info->image.dwarf, &listed, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word bytes;
		Dwarf_Off unit;

		if (!dwarf_getarangeinfo(dwarf_onearange(listed, i), &start, &bytes, &unit))
			add_range(&info->unit_ranges, start, start + bytes, unit);
	}
}

/* clang lists none of its units in .debug_aranges. */
static void index_unlisted_units(struct debug_info *info)
{
	struct table listed = TABLE_SET(uint64_t);
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;
	uint8_t type;

	vec_each(range, &info->unit_ranges.ranges)
		table_intern(&listed, &range->value);
	while (!dwarf_get_units(info->image.dwarf, cursor, &cursor, NULL, &type, &unit, NULL)) {
		uint64_t offset = unit.addr ? dwarf_dieoffset(&unit) : 0;

		if (!offset || (type != DW_UT_compile && type != DW_UT_skeleton) ||
		    table_find(&listed, &offset))
			continue;
		add_die_ranges(&info->unit_ranges, &unit, offset);
		count_unit(info);
	}
	table_clear(&listed);
}

struct debug_unit *debug_unit_at(struct debug_info *info, uint64_t address)
{
	const struct indexed_range *range;
	Dwarf_Die die;

	while (!(range = range_index_find(&info->unit_ranges, address, NULL))) {
		if (info->depth == SEARCHED_FULLY)
			return NULL;
		if (++info->depth == SEARCHED_QUICKLY)
			index_listed_units(info);
		else
			index_unlisted_units(info);
		range_index_sort(&info->unit_ranges);
	}
	struct unit_record *record = table_find(&info->units, &range->value);

	if (record || !dwarf_offdie(info->image.dwarf, range->value, &die))
		return record ? record->unit : NULL;
	record = table_put(&info->units, &range->value, NULL);
	record->unit = mem_alloc(1, sizeof(*record->unit));
	record->unit->skeleton = die;
	record->unit->die = full_unit(info, &die);
	return record->unit;
}

/* Nearly all functions are defined in a unit or a namespace. The rest take a walk of every DIE. */
static bool may_hold_functions(int tag, enum search_depth depth)
{
	if (tag == DW_TAG_namespace || tag == DW_TAG_module)
		return true;
	return depth == SEARCHED_FULLY &&
	       (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
		tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
		tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type);
}

static void index_functions(struct debug_unit *unit, Dwarf_Die *parent, int levels_left)
{
	if (!levels_left)
		return;
	die_each_child(die, parent)
	{
		int tag = die_tag(&die);

		if (tag == DW_TAG_subprogram &&
		    (die_has(&die, DW_AT_low_pc) || die_has(&die, DW_AT_ranges)))
			die_index_add(&unit->functions, &die);
		if (may_hold_functions(tag, unit->depth))
			index_functions(unit, &die, levels_left - 1);
	}
}

bool debug_unit_function_at(struct debug_unit *unit, uint64_t address, Dwarf_Die *function)
{
	const struct indexed_range *range;

	while (!(range = range_index_find(&unit->functions.ranges, address, NULL))) {
		if (unit->depth == SEARCHED_FULLY)
			return false;
		unit->depth++;
		die_index_clear(&unit->functions);
		index_functions(unit, &unit->die, MAX_DIE_DEPTH);
		range_index_sort(&unit->functions.ranges);
	}
	*function = unit->functions.dies.items[range->value];
	return true;
}

bool debug_info_function_at(struct debug_info *info, uint64_t address, struct debug_function *found)
{
	struct debug_unit *unit = debug_unit_at(info, address - info->bias);

	if (!unit || !debug_unit_function_at(unit, address - info->bias, &found->function))
		return false;
	found->unit = unit->die;
	found->bias = info->bias;
	return true;
}
