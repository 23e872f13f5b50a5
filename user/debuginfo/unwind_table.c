#include "debuginfo/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/param.h>

#include "debuginfo/range_index.h"
#include "util/bisect.h"
#include "util/cursor.h"

/* The start of .gopclntab since Go 1.18. Its offsets count from here. */
struct go_header {
	uint32_t magic;
	uint8_t padding[2], least_insn_bytes, pointer_bytes;
	uint64_t function_count, file_count, text_start;
	uint64_t names, units, files, pc_tables, functions;
};

#define GO_1_18_MAGIC 0xfffffff0
#define GO_1_20_MAGIC 0xfffffff1

/* Places in the file are offsets. */
struct unwind_table {
	const struct elf_file *file;
	Elf_Data *data; /* of .eh_frame */
	uint64_t address, offset;
	uint64_t index_address, index_rows, index_count; /* of .eh_frame_hdr */
	struct range_index walked;			 /* where there is no such index */
	uint64_t go_start;
	struct go_header go;
};

static uint32_t word_at(const struct unwind_table *table, uint64_t offset)
{
	struct cursor in = { .at = table->file->bytes, .left = table->file->size };

	cursor_take(&in, offset);
	return cursor_u32(&in);
}

static uint64_t read_encoded(const struct unwind_table *table, struct cursor *cursor,
			     uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_number(cursor, gelf_getclass(table->file->elf) == ELFCLASS64 ? 8 : 4);
	case DW_EH_PE_udata4:
		return cursor_number(cursor, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_number(cursor, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_number(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

/* How the FDEs of this CIE write addresses. */
static uint8_t address_encoding(const struct unwind_table *table, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (dwarf_next_cfi(table->file->header.e_ident, table->data, true, offset, &next, &entry) ||
	    !dwarf_cfi_cie_p(&entry))
		return DW_EH_PE_omit;
	if (entry.cie.augmentation[0] != 'z')
		return DW_EH_PE_absptr;
	struct cursor cursor = { .at = entry.cie.augmentation_data,
				 .left = entry.cie.augmentation_data_size };

	for (const char *letter = entry.cie.augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			return cursor_number(&cursor, 1);
		if (*letter == 'L')
			cursor_take(&cursor, 1);
		if (*letter == 'P')
			read_encoded(table, &cursor, cursor_number(&cursor, 1));
	}
	return DW_EH_PE_absptr;
}

/* `cursor` is on an FDE's addresses, which lie at `offset` in the section. Empty if unreadable. */
static struct code_range range_of(const struct unwind_table *table, Dwarf_Off cie,
				  struct cursor cursor, uint64_t offset)
{
	uint8_t encoding = address_encoding(table, cie);
	uint64_t start = read_encoded(table, &cursor, encoding);
	uint64_t bytes = read_encoded(table, &cursor, encoding);

	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		start += table->address + offset;
	return (struct code_range){ start, cursor.failed ? start : start + bytes };
}

static void walk_frames(struct unwind_table *table)
{
	const uint8_t *section = table->data->d_buf;
	Dwarf_CFI_Entry entry;
	const Dwarf_FDE *fde = &entry.fde;

	for (Dwarf_Off at = 0, next;
	     !dwarf_next_cfi(table->file->header.e_ident, table->data, true, at, &next, &entry) &&
	     next > at;
	     at = next) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		struct cursor cursor = { .at = fde->start, .left = fde->end - fde->start };
		struct code_range range =
			range_of(table, fde->CIE_pointer, cursor, fde->start - section);

		range_index_add(&table->walked, range.start, range.end, 0);
	}
	range_index_sort(&table->walked);
}

/* An FDE starts with its length, and the distance back to its CIE. */
static struct code_range read_frame(const struct unwind_table *table, uint64_t offset)
{
	uint8_t bytes[32];
	uint64_t size = table->data->d_size;
	struct cursor cursor = { .at = bytes, .left = MIN(sizeof(bytes), size - offset) };

	if (offset >= size ||
	    !elf_file_read(table->file, table->offset + offset, bytes, cursor.left))
		return (struct code_range){ 0 };
	size_t word = cursor_u32(&cursor) == UINT32_MAX ? 8 : 4;

	cursor_take(&cursor, word == 8 ? 8 : 0);
	offset += cursor.at - bytes;
	uint64_t back = cursor_number(&cursor, word);

	return back <= offset ? range_of(table, offset - back, cursor, offset + word)
			      : (struct code_range){ 0 };
}

/* Linkers write one form: a version, three encodings, a pointer, a count, then rows of two words.
 */
static bool find_index(struct unwind_table *table)
{
	static const uint8_t form[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	GElf_Shdr header;

	if (!elf_file_section(table->file, ".eh_frame_hdr", &header) || header.sh_size < 12)
		return false;
	const uint8_t *bytes = elf_file_bytes(table->file, header.sh_offset, header.sh_size);
	uint32_t count = word_at(table, header.sh_offset + 8);

	if (!bytes || memcmp(bytes, form, sizeof(form)) != 0 || count > (header.sh_size - 12) / 8)
		return false;
	table->index_address = header.sh_addr;
	table->index_rows = header.sh_offset + 12;
	table->index_count = count;
	return count;
}

/* Column 0 is the address of a function, and column 1 that of its FDE. */
static uint64_t index_at(const struct unwind_table *table, size_t row, size_t column)
{
	return table->index_address +
	       (int32_t)word_at(table, table->index_rows + row * 8 + column * 4);
}

static struct code_range frame_around(const struct unwind_table *table, uint64_t address)
{
	const struct indexed_range *walked = range_index_find(&table->walked, address, NULL);
	size_t row = bisect(at, table->index_count, index_at(table, at, 0) <= address);

	if (walked)
		return (struct code_range){ walked->start, walked->end };
	/* An empty function may share its address with the one that is wanted. */
	for (int tries = 0; tries < 4 && row--; tries++) {
		struct code_range range =
			read_frame(table, index_at(table, row, 1) - table->address);

		if (address >= range.start && address < range.end)
			return range;
	}
	return (struct code_range){ 0 };
}

static void find_go_table(struct unwind_table *table)
{
	const struct elf_file *file = table->file;
	GElf_Shdr section, text;
	struct go_header go;

	if ((!elf_file_section(file, ".gopclntab", &section) &&
	     !elf_file_section(file, ".data.rel.ro.gopclntab", &section)) ||
	    section.sh_size < sizeof(go) ||
	    !elf_file_bytes(file, section.sh_offset, section.sh_size))
		return;
	memcpy(&go, file->bytes + section.sh_offset, sizeof(go));
	if ((go.magic != GO_1_18_MAGIC && go.magic != GO_1_20_MAGIC) || go.pointer_bytes != 8 ||
	    go.function_count > section.sh_size / 8)
		return;
	if (!go.text_start && elf_file_section(file, ".text", &text))
		go.text_start = text.sh_addr;
	table->go = go;
	table->go_start = section.sh_offset;
}

/* Each row is a start and the place of a record, whose second word is the name. */
static bool go_function_at(const struct unwind_table *table, uint64_t address,
			   struct symbol *function)
{
	const struct elf_file *file = table->file;
	uint64_t rows = table->go_start + table->go.functions,
		 into = address - table->go.text_start;
	size_t count = bisect(at, table->go.function_count, word_at(table, rows + at * 8) <= into);

	if (!count)
		return false;
	uint64_t row = rows + (count - 1) * 8, record = rows + word_at(table, row + 4);
	uint64_t start = word_at(table, row), end = word_at(table, row + 8);
	uint64_t name = table->go_start + table->go.names + word_at(table, record + 4);

	if (into < start || into >= end)
		return false;
	*function =
		(struct symbol){ .address = table->go.text_start + start, .bytes = end - start };
	if (name < file->size && memchr(file->bytes + name, 0, file->size - name))
		function->name = (const char *)file->bytes + name;
	return true;
}

struct unwind_table *unwind_table_open(const struct elf_file *file)
{
	GElf_Shdr header = { 0 };
	Elf_Data *data = elf_rawdata(elf_file_section(file, ".eh_frame", &header), NULL);
	struct unwind_table *table = mem_new(struct unwind_table, .file = file, .data = data,
					     .address = header.sh_addr, .offset = header.sh_offset);

	if (data && !find_index(table))
		walk_frames(table);
	find_go_table(table);
	return table;
}

void unwind_table_close(struct unwind_table *table)
{
	if (table)
		range_index_clear(&table->walked);
	free(table);
}

bool unwind_table_function_at(const struct unwind_table *table, uint64_t address,
			      struct symbol *function)
{
	if (go_function_at(table, address, function))
		return true;
	struct code_range range = frame_around(table, address);

	if (range.end)
		*function =
			(struct symbol){ .address = range.start, .bytes = range.end - range.start };
	return range.end;
}

bool unwind_table_has_names(const struct unwind_table *table)
{
	return table->go.function_count;
}
