#include "debuginfo/line_table.h"

#include <dwarf.h>

#include "debuginfo/range_index.h"
#include "util/bisect.h"
#include "util/cursor.h"
#include "util/scope.h"

enum {
	ROWS_PER_CHECKPOINT = 48,
	/* Less is read in a millisecond; of more, too small a part is ever needed. */
	LEAST_KEPT_SECTION_BYTES = 256 << 10,
	MOST_KEPT_SECTION_BYTES = 8 << 20,
};

struct source_file {
	const char *name;
	uint64_t directory;
	char *path; /* made on first use */
};

typedef VEC(struct source_file) file_list;

/* The registers of the line program, and the place of its next opcode. */
struct row {
	uint64_t left; /* bytes, up to the end of the program */
	uint64_t address;
	uint32_t file, line;
	bool ends_sequence;
};

/* A blob has each unit's checkpoints and ranges, then these in order, and last their count. */
struct kept_unit {
	uint64_t offset, start;
	uint32_t checkpoint_count, range_count;
};

struct line_table {
	struct dwarf_sections sections;
	uint8_t offset_bytes, least_insn_bytes, line_range, opcode_base;
	int8_t line_base;
	uint32_t range_reciprocal; /* divides a byte by `line_range`, in 16 bits of fraction */
	const uint8_t *operand_counts, *end;
	file_list directories, files;
	VEC(struct row) checkpoints;
	bool is_borrowed; /* they and the ranges lie in a blob */
	/* Addresses are mostly asked for in order, so a search goes on from the last. */
	const struct indexed_range *last_range;
	struct row last_row;
	struct range_index ranges; /* values are indexes in `checkpoints` */
};

static const char *string_at(const struct section_bytes *section, uint64_t offset)
{
	if (offset >= section->size)
		return NULL;
	return cursor_string(
		&(struct cursor){ .at = section->bytes + offset, .left = section->size - offset });
}

/* Reads a value of a DWARF 5 file entry, as text or as a number. */
static uint64_t read_form(const struct line_table *table, struct cursor *in, uint64_t form,
			  const char **text)
{
	switch (form) {
	case DW_FORM_string:
		*text = cursor_string(in);
		return 0;
	case DW_FORM_line_strp:
		*text = string_at(&table->sections.line_strings,
				  cursor_number(in, table->offset_bytes));
		return 0;
	case DW_FORM_strp:
		*text = string_at(&table->sections.strings, cursor_number(in, table->offset_bytes));
		return 0;
	case DW_FORM_udata:
		return cursor_leb128(in, false);
	case DW_FORM_data1:
		return cursor_number(in, 1);
	case DW_FORM_data2:
		return cursor_number(in, 2);
	case DW_FORM_data4:
		return cursor_number(in, 4);
	case DW_FORM_data8:
		return cursor_number(in, 8);
	case DW_FORM_data16:
		return cursor_number(in, 16);
	case DW_FORM_block:
		return cursor_number(in, cursor_leb128(in, false));
	default:
		in->failed = true;
		return 0;
	}
}

static void read_entries(const struct line_table *table, struct cursor *in, file_list *entries)
{
	size_t column_count = cursor_number(in, 1);
	struct cursor columns = *in;

	for (size_t i = 0; i < column_count * 2; i++)
		cursor_leb128(in, false);
	for (uint64_t left = cursor_leb128(in, false); left && column_count && !in->failed;
	     left--) {
		struct cursor column = columns;
		struct source_file entry = { 0 };

		for (size_t i = 0; i < column_count; i++) {
			uint64_t meaning = cursor_leb128(&column, false);
			const char *text = NULL;
			uint64_t number =
				read_form(table, in, cursor_leb128(&column, false), &text);

			if (meaning == DW_LNCT_path)
				entry.name = text;
			if (meaning == DW_LNCT_directory_index)
				entry.directory = number;
		}
		vec_push(entries, entry);
	}
}

/* Before DWARF 5 both lists count from 1. */
static void read_old_entries(struct line_table *table, struct cursor *in)
{
	vec_push(&table->directories, { 0 });
	vec_push(&table->files, { 0 });
	for (const char *name; (name = cursor_string(in))[0];)
		vec_push(&table->directories, { .name = name });
	for (const char *name; (name = cursor_string(in))[0];) {
		vec_push(&table->files, { .name = name, .directory = cursor_leb128(in, false) });
		cursor_leb128(in, false); /* its time and size */
		cursor_leb128(in, false);
	}
}

/* Returns the start of the program, or NULL. */
static const uint8_t *read_header(struct line_table *table, struct cursor *in)
{
	uint64_t length = cursor_number(in, 4);

	table->offset_bytes = length == UINT32_MAX ? 8 : 4;
	length = length == UINT32_MAX ? cursor_number(in, 8) : length;
	if (length > in->left)
		return NULL;
	in->left = length;
	table->end = in->at + length;
	uint64_t version = cursor_number(in, 2);

	cursor_take(in, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
	uint64_t header_bytes = cursor_number(in, table->offset_bytes);

	if (version < 2 || version > 5 || header_bytes > in->left)
		return NULL;
	const uint8_t *program = in->at + header_bytes;

	in->left = header_bytes;
	table->least_insn_bytes = cursor_number(in, 1);
	cursor_take(in, version >= 4 ? 2 : 1); /* operations in an instruction; is_stmt */
	table->line_base = (int8_t)cursor_number(in, 1);
	table->line_range = cursor_number(in, 1);
	table->range_reciprocal = 65536 / (table->line_range ?: 1) + 1;
	table->opcode_base = cursor_number(in, 1);
	table->operand_counts = cursor_take(in, table->opcode_base - 1ULL);
	if (version >= 5) {
		read_entries(table, in, &table->directories);
		read_entries(table, in, &table->files);
	} else {
		read_old_entries(table, in);
	}
	return table->operand_counts && table->line_range ? program : NULL;
}

static inline __attribute__((always_inline)) void run_extended(struct cursor *in, struct row *row)
{
	uint64_t length = cursor_leb128(in, false);
	const uint8_t *bytes = cursor_take(in, length);

	if (!bytes || !length)
		return;
	if (bytes[0] == DW_LNE_set_address)
		row->address = cursor_number(
			&(struct cursor){ .at = bytes + 1, .left = length - 1 }, length - 1);
	row->ends_sequence = bytes[0] == DW_LNE_end_sequence;
}

/* Runs one opcode, and returns whether it made a row. */
static inline __attribute__((always_inline)) bool run_opcode(const struct line_table *table,
							     struct cursor *in, struct row *row)
{
	unsigned int opcode = cursor_number(in, 1);
	uint64_t step = table->least_insn_bytes;

	if (opcode >= table->opcode_base) {
		opcode -= table->opcode_base;
		unsigned int steps = opcode * table->range_reciprocal >> 16;

		row->address += steps * step;
		row->line += table->line_base + (opcode - steps * table->line_range);
		return true;
	}
	switch (opcode) {
	case 0:
		run_extended(in, row);
		return row->ends_sequence;
	case DW_LNS_advance_pc:
		row->address += cursor_leb128(in, false) * step;
		return false;
	case DW_LNS_advance_line:
		row->line += cursor_leb128(in, true);
		return false;
	case DW_LNS_set_file:
		row->file = cursor_leb128(in, false);
		return false;
	case DW_LNS_const_add_pc:
		row->address += (255U - table->opcode_base) / table->line_range * step;
		return false;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_number(in, 2);
		return false;
	default:
		for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
			cursor_leb128(in, false);
		return opcode == DW_LNS_copy;
	}
}

static inline __attribute__((always_inline)) bool next_row(const struct line_table *table,
							   struct row *row)
{
	struct cursor in = { .at = table->end - row->left, .left = row->left };

	if (row->ends_sequence)
		*row = (struct row){ .file = 1, .line = 1 };
	while (in.left) {
		if (run_opcode(table, &in, row)) {
			row->left = in.left;
			return true;
		}
	}
	return false;
}

static void make_checkpoints(struct line_table *table, const uint8_t *program)
{
	struct row row = { .left = table->end - program, .ends_sequence = true }, first = row;
	bool is_discarded = false; /* by the linker, which leaves such code at address 0 */

	for (size_t count = 0; next_row(table, &row); count++) {
		if (first.ends_sequence)
			is_discarded = row.address <= 1;
		else if (!row.ends_sequence && count < ROWS_PER_CHECKPOINT)
			continue;
		if (!first.ends_sequence && !is_discarded) {
			range_index_add(&table->ranges, first.address, row.address,
					table->checkpoints.count);
			vec_push(&table->checkpoints, first);
		}
		first = row;
		count = 0;
	}
	range_index_sort(&table->ranges);
}

static bool borrow_checkpoints(struct line_table *table, uint64_t offset,
			       const struct mapped_blob *blob)
{
	if (!blob || !blob->bytes)
		return false;
	const char *bytes = blob->bytes;
	const uint64_t *count = (const uint64_t *)(bytes + blob->size) - 1;
	const struct kept_unit *units = (const struct kept_unit *)count - *count;
	size_t index = bisect(at, *count, units[at].offset < offset);

	if (index == *count || units[index].offset != offset)
		return false;
	const void *ranges = vec_borrow(&table->checkpoints, bytes + units[index].start,
					units[index].checkpoint_count);

	(void)vec_borrow(&table->ranges.ranges, ranges, units[index].range_count);
	table->is_borrowed = true;
	return true;
}

struct line_table *line_table_open(const struct dwarf_sections *sections, uint64_t offset,
				   const struct mapped_blob *checkpoints)
{
	const struct section_bytes *lines = &sections->lines;

	if (offset >= lines->size)
		return NULL;
	struct cursor in = { .at = lines->bytes + offset, .left = lines->size - offset };
	struct line_table *table = mem_alloc(1, sizeof(*table));

	table->sections = *sections;
	const uint8_t *program = read_header(table, &in);

	if (!program) {
		line_table_close(table);
		return NULL;
	}
	if (!borrow_checkpoints(table, offset, checkpoints))
		make_checkpoints(table, program);
	return table;
}

static void offer_checkpoints(const struct dwarf_sections *sections, struct mapped_blob *blob)
{
	VEC(struct kept_unit) units = { 0 };
	scoped_free char *bytes = NULL;
	size_t size = 0;
	FILE *out = mem_stream(&bytes, &size);
	struct line_table *table;

	for (uint64_t offset = 0; (table = line_table_open(sections, offset, NULL));) {
		vec_push(&units, { offset, ftell(out), table->checkpoints.count,
				   table->ranges.ranges.count });
		vec_write(&table->checkpoints, out);
		vec_write(&table->ranges.ranges, out);
		offset = table->end - sections->lines.bytes;
		line_table_close(table);
	}
	vec_write(&units, out);
	fwrite(&(uint64_t){ units.count }, sizeof(uint64_t), 1, out);
	fclose(out);
	vec_free(&units);
	blob_offer(blob, bytes, size);
}

struct mapped_blob line_checkpoints_open(const struct dwarf_sections *sections,
					 const struct finder *finder, const char *source)
{
	size_t bytes = sections->lines.size;

	if (bytes < LEAST_KEPT_SECTION_BYTES || bytes > MOST_KEPT_SECTION_BYTES)
		return (struct mapped_blob){ 0 };
	struct mapped_blob blob = blob_open(finder, "lines", source);

	if (blob.is_wanted)
		offer_checkpoints(sections, &blob);
	return blob;
}

void line_table_close(struct line_table *table)
{
	if (!table)
		return;
	vec_each(file, &table->files)
		free(file->path);
	vec_free(&table->files);
	vec_free(&table->directories);
	if (!table->is_borrowed) {
		vec_free(&table->checkpoints);
		range_index_clear(&table->ranges);
	}
	free(table);
}

bool line_table_find(struct line_table *table, uint64_t address, uint64_t *file, uint32_t *line)
{
	const struct indexed_range *range = range_index_find(&table->ranges, address, NULL);

	if (!range)
		return false;
	struct row row = range == table->last_range && table->last_row.address <= address
				 ? table->last_row
				 : table->checkpoints.items[range->value];

	do
		table->last_row = row;
	while (next_row(table, &row) && row.address <= address && !row.ends_sequence);
	table->last_range = range;
	*file = table->last_row.file;
	*line = table->last_row.line;
	return true;
}

const char *line_table_file(struct line_table *table, uint64_t index)
{
	struct source_file *file = index < table->files.count ? &table->files.items[index] : NULL;

	if (!file || !file->name)
		return NULL;
	/* Directory 0 is that of the build. */
	const char *directory = file->directory && file->directory < table->directories.count
					? table->directories.items[file->directory].name
					: NULL;

	if (!directory || file->name[0] == '/')
		return file->name;
	if (!file->path)
		file->path = str_format("%s/%s", directory, file->name);
	return file->path;
}
