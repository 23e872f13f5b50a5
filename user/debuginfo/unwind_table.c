#include "debuginfo/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "util/cursor.h"

struct eh_frame {
	const struct elf_file *file;
	Elf_Data *data;
	uint64_t address;
};

static uint64_t read_encoded(const struct eh_frame *frames, struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_number(cursor,
				     gelf_getclass(frames->file->elf) == ELFCLASS64 ? 8 : 4);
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
static uint8_t address_encoding(const struct eh_frame *frames, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (dwarf_next_cfi(frames->file->header.e_ident, frames->data, true, offset, &next,
			   &entry) ||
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
			read_encoded(frames, &cursor, cursor_number(&cursor, 1));
	}
	return DW_EH_PE_absptr;
}

static void add_fde(const struct eh_frame *frames, const Dwarf_FDE *fde,
		    struct range_index *functions)
{
	uint8_t encoding = address_encoding(frames, fde->CIE_pointer);
	struct cursor cursor = { .at = fde->start, .left = fde->end - fde->start };
	uint64_t start = read_encoded(frames, &cursor, encoding);
	uint64_t bytes = read_encoded(frames, &cursor, encoding);

	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		start += frames->address + (fde->start - (const uint8_t *)frames->data->d_buf);
	if (!cursor.failed)
		range_index_add(functions, start, start + bytes, 0);
}

static void read_eh_frame(const struct elf_file *file, struct range_index *functions)
{
	GElf_Shdr header = { 0 };
	Elf_Data *data = elf_rawdata(elf_file_section(file, ".eh_frame", &header), NULL);
	struct eh_frame frames = { .file = file, .data = data, .address = header.sh_addr };
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0, next;
	     data && !dwarf_next_cfi(file->header.e_ident, data, true, at, &next, &entry) &&
	     next > at;
	     at = next) {
		if (!dwarf_cfi_cie_p(&entry))
			add_fde(&frames, &entry.fde, functions);
	}
}

/* The start of .gopclntab since Go 1.18. Its offsets count from here. */
struct go_header {
	uint32_t magic;
	uint8_t padding[2], least_insn_bytes, pointer_bytes;
	uint64_t function_count, file_count, text_start;
	uint64_t names, units, files, pc_tables, functions;
};

#define GO_1_18_MAGIC 0xfffffff0
#define GO_1_20_MAGIC 0xfffffff1

static uint32_t go_word(const struct elf_file *file, uint64_t offset)
{
	struct cursor in = { .at = file->bytes, .left = file->size };

	cursor_take(&in, offset);
	return cursor_u32(&in);
}

static void read_go_table(const struct elf_file *file, struct range_index *functions)
{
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
	/* Each entry is a start and the place of a record, whose second word is the name. */
	for (uint64_t i = 0, table = section.sh_offset + go.functions; i < go.function_count; i++) {
		uint64_t entry = table + i * 8, record = table + go_word(file, entry + 4);

		range_index_add(functions, go.text_start + go_word(file, entry),
				go.text_start + go_word(file, entry + 8),
				section.sh_offset + go.names + go_word(file, record + 4));
	}
}

void unwind_table_read(const struct elf_file *file, struct range_index *functions)
{
	read_eh_frame(file, functions);
	read_go_table(file, functions);
	range_index_sort(functions);
}
