/*
 * Linked with one_type.c, it moves text to other memory before main() runs: the huge page around
 * weigh(), or with -DWHOLE all the segment. With -DMEMFD that memory is a file.
 */
#include <link.h>
#include <string.h>

#include "workload.h"

uint64_t weigh(const void *items, uint64_t seed);

#ifndef WHOLE
/* The linker puts these on either side of weigh(). */
__asm__(".section .text.unlikely,\"ax\"; .skip 2 << 20; .text; .skip 2 << 20");
#endif

static void move(uintptr_t start, size_t bytes)
{
	char *copy = map_advised(bytes, MADV_HUGEPAGE);

#ifdef MEMFD
	int fd = memfd_create("text", 0);

	if (ftruncate(fd, (off_t)bytes))
		exit(1);
	copy = mmap(copy, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
#endif
	memcpy(copy, (void *)start, bytes);
	__builtin___clear_cache(copy, copy + bytes);
	/* mremap() is not announced, and the last call is. */
	if (mprotect(copy, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) ||
	    mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED ||
	    mprotect((void *)start, bytes, PROT_READ | PROT_EXEC))
		exit(1);
}

static int move_text_of(struct dl_phdr_info *program, size_t size, void *context)
{
	uintptr_t page = getpagesize();

	(void)size, (void)context, (void)page;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
#ifdef WHOLE
		uintptr_t start = program->dlpi_addr + segment->p_vaddr;

		move(start & -page,
		     ((start + segment->p_memsz + page - 1) & -page) - (start & -page));
#else
		move((uintptr_t)weigh & -(2 * MIB), 2 * MIB);
#endif
	}
	return 1;
}

__attribute__((constructor)) static void move_text(void)
{
	dl_iterate_phdr(move_text_of, NULL);
}
