/*
 * Maps one_type.c, built as a library whose entry is weigh(), from inside another file, and runs
 * it. Usage: FILE OFFSET
 */
#include <elf.h>
#include <fcntl.h>

#include "workload.h"

int main(int argc, char **argv)
{
	int fd = argc == 3 ? open(argv[1], O_RDONLY) : -1;
	off_t start = fd < 0 ? 0 : strtol(argv[2], NULL, 10);
	const Elf64_Ehdr *header = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, start);
	char *base = mmap(NULL, 4 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t *items = map_advised(4 * MIB, MADV_NOHUGEPAGE);

	if (header == MAP_FAILED)
		return 1;
	const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);

	for (const Elf64_Phdr *at = segments; at < segments + header->e_phnum; at++) {
		size_t lead = at->p_vaddr % getpagesize();

		if (at->p_type == PT_LOAD &&
		    mmap(base + at->p_vaddr - lead, at->p_filesz + lead,
			 PROT_READ | (at->p_flags & PF_X ? PROT_EXEC : 0), MAP_PRIVATE | MAP_FIXED,
			 fd, start + (off_t)(at->p_offset - lead)) == MAP_FAILED)
			return 1;
	}
	uint64_t (*weigh)(const void *, uint64_t) = (void *)(base + header->e_entry);

	for (size_t i = 0; i < 4 * MIB / sizeof(*items); i++)
		items[i] = 2 * i + 1;
	say_ready();
	for (uint64_t seed = 1;;)
		seed = weigh(items, seed + 1);
}
