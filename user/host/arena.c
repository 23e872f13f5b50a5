#include "host/arena.h"

#include <errno.h>
#include <unistd.h>

#include "process/memory.h"

void arena_drop(struct arena *arena)
{
	if (arena->mapping)
		munmap(arena->mapping, arena->mapped_bytes);
}

int arena_fill(struct arena *arena, size_t bytes, size_t huge_page_bytes, int advice)
{
	size_t page_bytes = getpagesize();
	char *mapping = mmap(NULL, bytes + huge_page_bytes, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapping == MAP_FAILED)
		return -errno;
	*arena = (struct arena){ mapping, mapping + -(uintptr_t)mapping % huge_page_bytes,
				 bytes + huge_page_bytes };
	madvise(arena->bytes, bytes, advice);
	/* Pages that differ, so that no host can merge them. */
	for (size_t at = 0; at < bytes; at += page_bytes)
		*(volatile uintptr_t *)(arena->bytes + at) = (uintptr_t)arena->bytes + at;
	if (advice == MADV_HUGEPAGE)
		madvise(arena->bytes, bytes, MADV_COLLAPSE);
	return 0;
}
