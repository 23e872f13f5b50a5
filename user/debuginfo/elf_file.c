#include "debuginfo/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "util/alloc.h"
#include "util/scope.h"

static int map_file(struct elf_file *file)
{
	/* FUSE refuses fstat() to all but the mount's owner, even on an open descriptor. */
	off_t end = lseek(file->fd, 0, SEEK_END);

	if (end < 0)
		return -errno;
	if ((uint64_t)end < file->start + EI_NIDENT)
		return -ENOEXEC;
	size_t size = end - file->start;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->fd, (off_t)file->start);

	if (bytes == MAP_FAILED)
		return -errno;
	file->bytes = bytes;
	file->size = size;
	/* libelf inflates a 32-bit file's sections for us, and then changes their headers. */
	if (file->bytes[EI_CLASS] != ELFCLASS64)
		mprotect(bytes, file->size, PROT_READ | PROT_WRITE);
	return memcmp(bytes, ELFMAG, SELFMAG) || file->bytes[EI_DATA] != ELFDATA2LSB ? -ENOEXEC : 0;
}

struct elf_file *elf_file_open(int fd)
{
	return elf_file_open_at(fd, 0);
}

/* The change stays in our mapping. */
static int hide_sections(struct elf_file *file)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)file->bytes;

	if (file->size < sizeof(*header) || file->bytes[EI_CLASS] != ELFCLASS64 ||
	    mprotect(header, sizeof(*header), PROT_READ | PROT_WRITE))
		return -ENOEXEC;
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	return 0;
}

static struct elf_file *open_file(int fd, uint64_t start, bool has_sections)
{
	const void *id;

	if (fd < 0)
		return NULL;
	struct elf_file *file = mem_alloc(1, sizeof(*file));

	file->fd = fd;
	file->start = start;
	elf_version(EV_CURRENT);
	int error = map_file(file) ?: has_sections ? 0 : hide_sections(file);

	if (!error)
		file->elf = elf_memory((char *)file->bytes, file->size);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header)) {
		elf_file_close(file);
		errno = -error ?: ENOEXEC;
		return NULL;
	}
	ssize_t id_bytes = dwelf_elf_gnu_build_id(file->elf, &id);

	if (id_bytes > 0)
		build_id_format(id, id_bytes, file->build_id);
	return file;
}

struct elf_file *elf_file_open_at(int fd, uint64_t start)
{
	return open_file(fd, start, true);
}

struct elf_file *elf_file_open_segments(const struct elf_file *file)
{
	return open_file(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->start, false);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->bytes)
		munmap(file->bytes, file->size);
	close(file->fd);
	free(file);
}

void elf_file_trim(const struct elf_file *file)
{
	if (file && file->header.e_ident[EI_CLASS] == ELFCLASS64)
		madvise(file->bytes, file->size, MADV_DONTNEED);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	GElf_Shdr strings;
	size_t index;

	/* Not elf_strptr, which would inflate a compressed table in our read-only mapping. */
	if (elf_getshdrstrndx(file->elf, &index) ||
	    !gelf_getshdr(elf_getscn(file->elf, index), &strings) ||
	    header->sh_name >= strings.sh_size)
		return "";
	const uint8_t *names = elf_file_bytes(file, strings.sh_offset, strings.sh_size);

	return names && !names[strings.sh_size - 1] ? (const char *)names + header->sh_name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    strcmp(elf_file_section_name(file, header), name) == 0)
			return section;
	}
	return NULL;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t count)
{
	return offset <= file->size && count <= file->size - offset ? file->bytes + offset : NULL;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t count)
{
	return elf_file_bytes(file, offset, count) &&
	       pread(file->fd, bytes, count, (off_t)(file->start + offset)) == (ssize_t)count;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file_section(file, ".debug_info", &header) ||
	       elf_file_section(file, ".zdebug_info", &header);
}
