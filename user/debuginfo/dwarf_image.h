/*
 * An ELF file made ready for libdw. Left to itself, libdw inflates every debug section, with zlib
 * at half of libdeflate's speed; it cannot read zstd; and it does not relocate a kernel module.
 * The image is the file, mapped again, followed by plain copies of the sections that need it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "debuginfo/elf_file.h"
#include "debuginfo/finder.h"

#define DWARF_MAX_INFLATED_BYTES (1ULL << 30)

struct dwarf_image {
	Dwarf *dwarf;
	Elf *elf;
	uint8_t *bytes;
	size_t size, file_size;
	char *blob_name;    /* changes with the file; NULL if nothing made of it is to be kept */
	size_t mapped_size; /* the part that can be read back from files */
};

/* Where a module's section was loaded; 0 if it was not. */
struct section_placer {
	uint64_t (*address_of)(void *context, const char *section);
	void *context;
};

/*
 * `placer` is NULL except for a kernel module. `keeper` may have the copies from an earlier time.
 * Returns 0, -EFBIG past the limit above, -ENOMEM or -EINVAL. Close the image in every case.
 */
int dwarf_image_open(struct dwarf_image *image, const struct elf_file *file,
		     const struct section_placer *placer, const struct finder *keeper);
void dwarf_image_close(struct dwarf_image *image);
void dwarf_image_trim(struct dwarf_image *image);
/* A descriptor of a file with split units, in a form that libdw can open by itself; or -errno. */
int dwarf_image_plain_fd(const struct elf_file *file);
