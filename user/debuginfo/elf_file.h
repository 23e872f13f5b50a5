/* An ELF file, mapped so that only the pages that are read cost memory. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/build_id.h"

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	int fd;
	uint64_t start; /* in `fd`, from where all offsets count */
	uint8_t *bytes;
	size_t size;
	bool is_copy; /* downloaded or inflated, so its inode and times say nothing */
	char build_id[BUILD_ID_TEXT_BYTES]; /* hex; empty if there is none */
};

/* Takes `fd` over, also when it fails. NULL if `fd` is negative; else NULL sets errno. */
struct elf_file *elf_file_open(int fd);
/* The same for one that lies at a page boundary inside another file. */
struct elf_file *elf_file_open_at(int fd, uint64_t start);
/* The same file once more, as if it had no sections. It must not be trimmed. */
struct elf_file *elf_file_open_segments(const struct elf_file *file);
void elf_file_close(struct elf_file *file);
/* Gives back the pages read so far. Pointers into the file stay good. */
void elf_file_trim(const struct elf_file *file);

/* For step `index` of a pass over a large table, so that the whole is never resident. */
static inline void elf_file_trim_in_passing(const struct elf_file *file, size_t index)
{
	if (index % 32768 == 32767)
		elf_file_trim(file);
}

/* The first section of this name or type that has contents, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);
/* "" if it has none. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
/* NULL unless all of them lie in the file. */
const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t count);
/* Copies them, and maps nothing. For scattered reads: a fault maps 64K, and costs ten times more.
 */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t count);
bool elf_file_has_dwarf(const struct elf_file *file);
