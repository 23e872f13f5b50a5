#include "debuginfo/dwarf_image.h"

#include <errno.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zstd.h>

#include "arch/arch.h"
#include "debuginfo/blob.h"
#include "debuginfo/die_reader.h"
#include "debuginfo/dwarf_sections.h"
#include "util/alloc.h"
#include "util/scope.h"

enum {
	COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	/* Real DWARF shrinks about four times. Far more is a file made to exhaust memory. */
	MAX_RATIO = 200,
	SMALL_SECTION_BYTES = 1 << 20,
	MOST_POPULATED_BYTES = 32 << 20,
	LEAST_TRIMMED_BYTES = 256 << 10,
	LEAST_BLOB_BYTES = 256 << 10,
};

/* The section headers of the image under construction. */
struct layout {
	const struct elf_file *file;
	Elf64_Shdr *sections;
	size_t count;
	bool relocates, is_split;
};

static bool is_debug(const struct layout *layout, const Elf64_Shdr *section)
{
	return section->sh_type != SHT_NOBITS &&
	       starts_with(elf_file_section_name(layout->file, section), ".debug_");
}

static bool is_unused(const struct layout *layout, const Elf64_Shdr *section)
{
	static const char *const prefixes[] = { ".debug_mac", ".debug_pub", ".debug_gnu_pub",
						".debug_names", ".debug_gdb" };
	const char *name = elf_file_section_name(layout->file, section);

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(name, prefixes[i]))
			return true;
	}
	return false;
}

/* gcc gives each type unit of a .dwo file a section of its own, and libdw reads one of a name. */
static bool holds_split_units(const struct elf_file *file, const Elf64_Shdr *section)
{
	const char *name = elf_file_section_name(file, section);

	return strcmp(name, ".debug_info.dwo") == 0 || strcmp(name, ".debug_types.dwo") == 0;
}

static bool is_joined(const struct layout *layout, const Elf64_Shdr *section)
{
	return layout->is_split && holds_split_units(layout->file, section);
}

/* With -gsplit-dwarf=single one object file holds both halves, and libdw would read this one. */
static bool is_of_skeleton(const struct elf_file *file, const Elf64_Shdr *section)
{
	const char *name = elf_file_section_name(file, section);

	return starts_with(name, ".debug_") && !strstr(name, ".dwo") && !strstr(name, "_index");
}

static bool needs_copy(const struct layout *layout, const Elf64_Shdr *section)
{
	return is_debug(layout, section) &&
	       (layout->relocates || section->sh_flags & SHF_COMPRESSED ||
		is_joined(layout, section));
}

/* Describes a section's contents, compressed or not. */
static int read_form(const struct layout *layout, const Elf64_Shdr *section, Elf64_Chdr *form)
{
	const uint8_t *bytes = elf_file_bytes(layout->file, section->sh_offset, section->sh_size);

	*form = (Elf64_Chdr){ .ch_size = section->sh_size };
	if (!bytes)
		return -EINVAL;
	if (!(section->sh_flags & SHF_COMPRESSED))
		return 0;
	if (section->sh_size < sizeof(*form))
		return -EINVAL;
	memcpy(form, bytes, sizeof(*form));
	if (form->ch_size > SMALL_SECTION_BYTES && form->ch_size / MAX_RATIO > section->sh_size)
		return -EFBIG;
	return 0;
}

static bool inflate_zlib(const uint8_t *in, size_t in_bytes, uint8_t *out, size_t out_bytes)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	bool done = state && libdeflate_zlib_decompress(state, in, in_bytes, out, out_bytes,
							NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(state);
	return done;
}

static bool copy_plain(const struct layout *layout, const Elf64_Shdr *section,
		       const Elf64_Chdr *form, uint8_t *out)
{
	const uint8_t *in = layout->file->bytes + section->sh_offset;
	size_t in_bytes = section->sh_size - sizeof(*form);

	if (!(section->sh_flags & SHF_COMPRESSED)) {
		memcpy(out, in, form->ch_size);
		return true;
	}
	in += sizeof(*form);
	if (form->ch_type == COMPRESS_ZSTD)
		return ZSTD_decompress(out, form->ch_size, in, in_bytes) == form->ch_size;
	return form->ch_type == ELFCOMPRESS_ZLIB && inflate_zlib(in, in_bytes, out, form->ch_size);
}

/* Hides the sections that we never read, and adds up the room for the copies. */
static int plan(struct layout *layout, uint64_t *copy_bytes)
{
	for (Elf64_Shdr *section = layout->sections; section < layout->sections + layout->count;
	     section++) {
		Elf64_Chdr form;

		if (layout->is_split && is_of_skeleton(layout->file, section))
			*section = (Elf64_Shdr){ .sh_type = SHT_NOBITS };
		if (is_unused(layout, section))
			section->sh_type = SHT_NOBITS;
		if (!needs_copy(layout, section))
			continue;
		int error = read_form(layout, section, &form);

		if (error)
			return error;
		*copy_bytes += (form.ch_size + 7) & ~7ULL;
		if (*copy_bytes > DWARF_MAX_INFLATED_BYTES)
			return -EFBIG;
	}
	return 0;
}

static int map_image(struct dwarf_image *image, const struct elf_file *file, size_t tail_bytes)
{
	size_t size = roundup(file->size, getpagesize()) + tail_bytes;
	uint8_t *bytes = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (bytes == MAP_FAILED)
		return -ENOMEM;
	image->bytes = bytes;
	image->size = size;
	image->file_size = image->mapped_size = roundup(file->size, getpagesize());
	if (mmap(bytes, file->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file->fd,
		 (off_t)file->start) == MAP_FAILED ||
	    mprotect(bytes, getpagesize(), PROT_READ | PROT_WRITE))
		return -ENOMEM;
	return 0;
}

static bool append_section(struct dwarf_image *image, const struct layout *layout,
			   const Elf64_Shdr *section, size_t *at)
{
	Elf64_Chdr form;

	/* The file's owner can change it under us, so the planned size is checked again. */
	if (read_form(layout, section, &form) || *at > image->size ||
	    form.ch_size > image->size - *at)
		return false;
	size_t lead = *at % getpagesize();

	/* All of it is about to be written, and one call is cheaper than a fault for each page. */
	madvise(image->bytes + *at - lead, lead + MIN(form.ch_size, MOST_POPULATED_BYTES),
		MADV_POPULATE_WRITE);
	if (!copy_plain(layout, section, &form, image->bytes + *at))
		return false;
	if (section->sh_size >= LEAST_TRIMMED_BYTES)
		elf_file_trim(layout->file);
	*at += form.ch_size;
	return true;
}

/* Appends the later sections that have the name of `first`, and hides them. */
static bool append_namesakes(struct dwarf_image *image, struct layout *layout, Elf64_Shdr *first,
			     size_t *at)
{
	const char *name = elf_file_section_name(layout->file, first);

	for (Elf64_Shdr *section = first + 1; section < layout->sections + layout->count;
	     section++) {
		if (!is_debug(layout, section) ||
		    strcmp(elf_file_section_name(layout->file, section), name) != 0)
			continue;
		if (!append_section(image, layout, section, at))
			return false;
		section->sh_type = SHT_NOBITS;
	}
	return true;
}

static int copy_sections(struct dwarf_image *image, struct layout *layout, size_t at)
{
	for (Elf64_Shdr *section = layout->sections; section < layout->sections + layout->count;
	     section++) {
		size_t start = at;

		if (!needs_copy(layout, section))
			continue;
		if (!append_section(image, layout, section, &at) ||
		    (is_joined(layout, section) && !append_namesakes(image, layout, section, &at)))
			return -EINVAL;
		section->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		section->sh_offset = start;
		section->sh_size = at - start;
		section->sh_addralign = 1;
		at = (at + 7) & ~7ULL;
	}
	return 0;
}

/* How many bytes an absolute relocation fills; 0 for any other kind. */
static size_t relocation_bytes(unsigned int machine, unsigned int type)
{
	const struct arch_ops *arch = arch_of_elf(machine);

	if (!arch)
		return 0;
	if (type == arch->relocations.absolute_32 || type == arch->relocations.absolute_32_signed)
		return 4;
	return type == arch->relocations.absolute_64 ? 8 : 0;
}

static void relocate_section(struct dwarf_image *image, const struct layout *layout, size_t index)
{
	const Elf64_Shdr *header = &layout->sections[index];
	const Elf64_Shdr *target = &layout->sections[header->sh_info];
	Elf_Data *entries = elf_getdata(elf_getscn(layout->file->elf, index), NULL);
	Elf_Data *symbols = elf_getdata(elf_getscn(layout->file->elf, header->sh_link), NULL);
	GElf_Rela entry;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
		size_t bytes =
			relocation_bytes(layout->file->header.e_machine, GELF_R_TYPE(entry.r_info));

		if (!gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) ||
		    symbol.st_shndx >= layout->count || entry.r_offset > target->sh_size ||
		    bytes > target->sh_size - entry.r_offset)
			continue;
		uint64_t value = layout->sections[symbol.st_shndx].sh_addr + symbol.st_value +
				 entry.r_addend;

		memcpy(image->bytes + target->sh_offset + entry.r_offset, &value, bytes);
	}
}

static void relocate(struct dwarf_image *image, struct layout *layout,
		     const struct section_placer *placer)
{
	for (size_t i = 0; i < layout->count; i++) {
		Elf64_Shdr *section = &layout->sections[i];

		if (section->sh_flags & SHF_ALLOC)
			section->sh_addr = placer->address_of(
				placer->context, elf_file_section_name(layout->file, section));
	}
	for (size_t i = 0; i < layout->count; i++) {
		const Elf64_Shdr *section = &layout->sections[i];

		if (section->sh_type == SHT_RELA && section->sh_info < layout->count &&
		    is_debug(layout, &layout->sections[section->sh_info]))
			relocate_section(image, layout, i);
	}
}

static int read_layout(struct layout *layout)
{
	const struct elf_file *file = layout->file;

	if (elf_getshdrnum(file->elf, &layout->count))
		return -EINVAL;
	size_t bytes = layout->count * sizeof(Elf64_Shdr);
	const uint8_t *headers = elf_file_bytes(file, file->header.e_shoff, bytes);

	if (!headers)
		return -EINVAL;
	layout->sections = mem_copy(headers, bytes);
	return 0;
}

static int fill_tail(struct dwarf_image *image, struct layout *layout,
		     const struct section_placer *placer)
{
	size_t header_bytes = layout->count * sizeof(*layout->sections);
	size_t tail_bytes = image->size - image->file_size;
	uint8_t *tail = image->bytes + image->file_size;

	if (mprotect(tail, tail_bytes, PROT_READ | PROT_WRITE))
		return -ENOMEM;
	int error = copy_sections(image, layout, image->file_size + header_bytes);

	if (error)
		return error;
	if (placer)
		relocate(image, layout, placer);
	memcpy(tail, layout->sections, header_bytes);
	return 0;
}

static bool map_kept_tail(struct dwarf_image *image, const struct finder *keeper, const char *name)
{
	size_t bytes = image->size - image->file_size;
	scoped_fd fd = keeper->open_blob(keeper->context, name);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || (size_t)status.st_size < bytes ||
	    mmap(image->bytes + image->file_size, bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd,
		 0) == MAP_FAILED)
		return false;
	image->mapped_size = image->size;
	return true;
}

static int make_tail(struct dwarf_image *image, struct layout *layout,
		     const struct section_placer *placer, const struct finder *keeper)
{
	size_t bytes = image->size - image->file_size;
	const char *name = bytes >= LEAST_BLOB_BYTES && bytes <= FINDER_MOST_BLOB_BYTES
				   ? image->blob_name
				   : NULL;

	if (!name || !keeper || !keeper->open_blob)
		return fill_tail(image, layout, placer);
	if (map_kept_tail(image, keeper, name))
		return 0;
	int error = fill_tail(image, layout, placer);

	if (error)
		return error;
	keeper->offer_blob(keeper->context, name, image->bytes + image->file_size, bytes);
	map_kept_tail(image, keeper, name); /* which gives our own copy back */
	return 0;
}

static int build(struct dwarf_image *image, struct layout layout,
		 const struct section_placer *placer, const struct finder *keeper)
{
	uint64_t copy_bytes = 0;
	int error = read_layout(&layout);
	scoped_free Elf64_Shdr *sections = layout.sections;

	error = error ?: plan(&layout, &copy_bytes);
	error = error
			?: map_image(image, layout.file,
				     layout.count * sizeof(*sections) + copy_bytes);
	error = error ?: make_tail(image, &layout, placer, keeper);
	if (!error)
		((Elf64_Ehdr *)image->bytes)->e_shoff = image->file_size;
	return error;
}

int dwarf_image_open(struct dwarf_image *image, const struct elf_file *file,
		     const struct section_placer *placer, const struct finder *keeper)
{
	Elf *elf = file->elf;

	/* A module's sections depend on where it was loaded. */
	*image = (struct dwarf_image){ .blob_name = placer ? NULL : blob_source_of(keeper, file) };
	if (file->header.e_ident[EI_CLASS] == ELFCLASS64) {
		int error = build(image, (struct layout){ .file = file, .relocates = placer },
				  placer, keeper);

		if (error)
			return error;
		elf = image->elf = elf_memory((char *)image->bytes, image->size);
	}
	image->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	return image->dwarf ? 0 : -EINVAL;
}

void dwarf_image_close(struct dwarf_image *image)
{
	die_reader_forget();
	dwarf_sections_forget();
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	free(image->blob_name);
	if (image->bytes)
		munmap(image->bytes, image->size);
	*image = (struct dwarf_image){ 0 };
}

void dwarf_image_trim(struct dwarf_image *image)
{
	size_t page = getpagesize(); /* the first one holds our changed ELF header */

	if (image->bytes)
		madvise(image->bytes + page, image->mapped_size - page, MADV_DONTNEED);
}

static bool suits_libdw(const struct elf_file *file)
{
	size_t info_count = 0, types_count = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_flags & SHF_COMPRESSED || is_of_skeleton(file, &header))
			return false;
		info_count += strcmp(elf_file_section_name(file, &header), ".debug_info.dwo") == 0;
		types_count +=
			strcmp(elf_file_section_name(file, &header), ".debug_types.dwo") == 0;
	}
	return info_count <= 1 && types_count <= 1;
}

int dwarf_image_plain_fd(const struct elf_file *file)
{
	scoped(dwarf_image_close) struct dwarf_image image = { 0 };
	bool is_plain = file->header.e_ident[EI_CLASS] != ELFCLASS64 || suits_libdw(file);
	scoped_fd fd = is_plain ? dup(file->fd) : memfd_create("dwarf", MFD_CLOEXEC);

	if (fd < 0 || is_plain)
		return fd < 0 ? -errno : fd_take(&fd);
	int error = build(&image, (struct layout){ .file = file, .is_split = true }, NULL, NULL);

	if (error || write(fd, image.bytes, image.size) != (ssize_t)image.size)
		return error ?: -ENOMEM;
	return fd_take(&fd);
}
