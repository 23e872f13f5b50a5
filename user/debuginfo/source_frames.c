/* The source position of an address, and the inlined calls that lead to it. */
#include <dwarf.h>

#include "debuginfo/debug_info_private.h"
#include "debuginfo/die.h"

static uint64_t number_attribute(Dwarf_Die *die, unsigned int name, uint64_t absent)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(die_own_attribute(die, name, &attribute), &number) ? absent : number;
}

static struct line_table *lines_of(struct debug_info *info, struct debug_unit *unit)
{
	if (unit->lines_read)
		return unit->lines;
	const struct dwarf_sections sections = *dwarf_sections_of(info->image.dwarf);

	if (!info->checkpoints_sought)
		info->checkpoints =
			line_checkpoints_open(&sections, info->finder, info->image.blob_name);
	info->checkpoints_sought = true;
	unit->lines = line_table_open(
		&sections, number_attribute(&unit->skeleton, DW_AT_stmt_list, UINT64_MAX),
		&info->checkpoints);
	unit->lines_read = true;
	return unit->lines;
}

void inlined_calls_clear(struct inlined_calls *inlined)
{
	die_index_clear(&inlined->calls);
	vec_free(&inlined->details);
	inlined->function = NULL;
}

static void index_calls(struct inlined_calls *inlined, Dwarf_Die *scope, uint32_t outer,
			int levels_left)
{
	if (!levels_left)
		return;
	die_each_child(die, scope)
	{
		int tag = die_tag(&die);

		if (tag == DW_TAG_lexical_block) {
			index_calls(inlined, &die, outer, levels_left - 1);
		} else if (tag == DW_TAG_inlined_subroutine &&
			   die_index_add(&inlined->calls, &die)) {
			vec_push(&inlined->details, { .outer = outer });
			index_calls(inlined, &die, inlined->details.count, levels_left - 1);
		}
	}
}

/* Its index plus 1, or 0. An inner call comes after the ones around it. */
static uint32_t innermost_call(struct inlined_calls *inlined, Dwarf_Die *function, uint64_t address)
{
	uint32_t innermost = 0;

	if (inlined->function != function->addr) {
		inlined_calls_clear(inlined);
		inlined->function = function->addr;
		inlined->name = die_symbol_name(function);
		index_calls(inlined, function, 0, MAX_DIE_DEPTH);
		range_index_sort(&inlined->calls.ranges);
	}
	for (const struct indexed_range *range = NULL;
	     (range = range_index_find(&inlined->calls.ranges, address, range));)
		innermost = range->value >= innermost ? range->value + 1 : innermost;
	return innermost;
}

static const struct inlined_call *read_call(struct inlined_calls *inlined, size_t index)
{
	struct inlined_call *call = &inlined->details.items[index];
	Dwarf_Die *die = &inlined->calls.dies.items[index];

	if (!call->is_read)
		*call = (struct inlined_call){ call->outer, true, die_symbol_name(die),
					       number_attribute(die, DW_AT_call_file, UINT64_MAX),
					       number_attribute(die, DW_AT_call_line, 0) };
	return call;
}

size_t debug_info_frames_at(struct debug_info *info, uint64_t address, struct source_frame *frames,
			    size_t capacity)
{
	address -= info->bias;
	struct debug_unit *unit = debug_unit_at(info, address);
	struct line_table *lines = unit ? lines_of(info, unit) : NULL;
	size_t count = 0;
	Dwarf_Die function;
	uint64_t file;
	uint32_t line;

	if (!capacity || !lines || !line_table_find(lines, address, &file, &line))
		return 0;
	bool has_function = debug_unit_function_at(unit, address, &function);
	uint32_t id = has_function ? innermost_call(&info->inlined, &function, address) : 0;

	while (id) {
		const struct inlined_call *call = read_call(&info->inlined, id - 1);

		if (count + 1 < capacity)
			frames[count++] =
				(struct source_frame){ call->function, line_table_file(lines, file),
						       line };
		file = call->file;
		line = call->line;
		id = call->outer;
	}
	frames[count++] = (struct source_frame){ has_function ? info->inlined.name : NULL,
						 line_table_file(lines, file), line };
	return count;
}

const char *debug_info_directory_at(struct debug_info *info, uint64_t address)
{
	struct debug_unit *unit = debug_unit_at(info, address - info->bias);

	return unit ? die_text(&unit->skeleton, DW_AT_comp_dir) : NULL;
}
