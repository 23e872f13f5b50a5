/* The inside of a binary, for the files of this folder that implement it. */
#pragma once

#include "debuginfo/debug_info.h"
#include "debuginfo/dwarf_image.h"
#include "debuginfo/kernel.h"
#include "debuginfo/range_index.h"
#include "debuginfo/slots.h"
#include "debuginfo/symbol_table.h"
#include "insn/outline.h"

/* Where a debug file comes from, and what was made of it. Each step is tried once. */
struct debug_source {
	bool file_sought, dwarf_tried, is_damaged;
	struct elf_file *file; /* a separate one */
	struct debug_info *info;
};

struct binary {
	const struct finder *finder;
	char *path;
	struct outline outline;
	struct kernel *kernel; /* if this is set, none of the rest is */

	struct elf_file *file;
	VEC(GElf_Phdr) segments;
	struct {
		uint64_t offset, count;
		uint8_t bytes[2048];
	} ahead; /* serves small reads, such as those of a jump table */
	struct debug_source debug;
	bool symbols_read, cfi_read;
	struct symbol_table symbols;
	struct elf_file *mini_debug_file;
	struct symbol_table mini_symbols; /* its own, which leave out the dynamic ones */
	struct unwind_table *unwind;
	struct slots slots;
	Dwarf_CFI *cfi;
	struct elf_file *cfi_file; /* which `cfi` reads in place of `file`; or NULL */
};

/* Of .eh_frame, or NULL. It lasts until the binary is trimmed. */
Dwarf_CFI *binary_cfi(struct binary *binary);

struct debug_info_origin {
	const struct finder *finder;
	const char *path; /* of the binary */
	const struct elf_file *file;
	const struct section_placer *placer;
	uint64_t bias;
};

/* Opens the DWARF of `origin->file`, if it has any, into `source`. */
void debug_source_open(struct debug_source *source, const struct debug_info_origin *origin);
void debug_source_trim(struct debug_source *source);
void debug_source_close(struct debug_source *source);
