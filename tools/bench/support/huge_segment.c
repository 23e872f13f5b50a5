/*
 * A preload that puts large shared anonymous mappings on huge pages. It stands in for PostgreSQL's
 * huge_pages = on, which needs a machine-wide pool. Its user checks the result.
 */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define HUGE_BYTES ((size_t)2 << 20)
#define LEAST_BYTES (64 * HUGE_BYTES)

static char *kernel_mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	return (char *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	char *room, *segment;

	if (addr || len < LEAST_BYTES || flags != (MAP_SHARED | MAP_ANONYMOUS))
		return kernel_mmap(addr, len, prot, flags, fd, offset);
	/* A huge page needs the address and the offset in the segment aligned alike. */
	room = kernel_mmap(NULL, len + HUGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return room;
	segment = kernel_mmap(room + -(uintptr_t)room % HUGE_BYTES, len, prot, flags | MAP_FIXED,
			      fd, offset);
	if (segment == MAP_FAILED)
		return segment;
	for (char *region = segment; region + HUGE_BYTES <= segment + len; region += HUGE_BYTES) {
		*region = 0; /* the kernel collapses no empty region */
		madvise(region, HUGE_BYTES, MADV_COLLAPSE);
	}
	return segment;
}
