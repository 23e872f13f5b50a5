#include "process/segment.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "util/scope.h"

#define UNUSED_OFFSET (1ULL << 62)

/* It holds memfds, System V's segments and shared anonymous memory. */
static bool is_kernels_own_tmpfs(uint64_t device)
{
	scoped_fd fd = memfd_create("pgbpf-probe", MFD_CLOEXEC);
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == device;
}

/* The file is not asked, since one on FUSE or NFS could keep us waiting. */
static bool is_mounted_tmpfs(uint32_t pid, uint64_t device)
{
	scoped_free char *path = str_format("/proc/%u/mountinfo", pid), *line = NULL;
	scoped_free char *number = str_format(" %u:%u ", major(device), minor(device));
	scoped_file *mounts = fopen(path, "re");
	size_t capacity = 0;

	while (mounts && getline(&line, &capacity, mounts) > 0) {
		const char *second = strchr(line, ' ');

		if (starts_with(second ? strchr(second + 1, ' ') : NULL, number))
			return starts_with(strstr(line, " - "), " - tmpfs ");
	}
	return false;
}

int segment_open(uint32_t pid, const struct area *area)
{
	if (!(area->flags & AREA_SHARED) || (area->flags & AREA_HUGETLB) || major(area->device) ||
	    !(is_kernels_own_tmpfs(area->device) || is_mounted_tmpfs(pid, area->device)))
		return -1;
	scoped_free char *path =
		str_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, area->start, area->end);
	scoped_fd handle = open(path, O_PATH | O_CLOEXEC);
	scoped_free char *held = str_format("/proc/self/fd/%d", handle);
	struct statx status;

	/* Something else may be mapped there by now. */
	if (statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) ||
	    !S_ISREG(status.stx_mode) ||
	    makedev(status.stx_dev_major, status.stx_dev_minor) != area->device)
		return -1;
	int fd = open(held, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	unsigned char is_resident;

	/* To one who neither owns the file nor may write it, mincore() calls every page resident.
	 */
	if (!segment_find_resident(fd, UNUSED_OFFSET, 1, &is_resident) || is_resident)
		fd_drop(&fd);
	return fd;
}

/* SEEK_DATA would wait for the inode's lock, which a stalled write of the owner's can hold. */
bool segment_find_resident(int fd, uint64_t offset, size_t pages, unsigned char *is_resident)
{
	size_t bytes = pages * getpagesize();
	void *window = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE, fd, (off_t)offset);

	if (window == MAP_FAILED)
		return false;
	bool is_known = !mincore(window, bytes, is_resident);

	munmap(window, bytes);
	for (size_t i = 0; is_known && i < pages; i++)
		is_resident[i] &= 1;
	return is_known;
}

uint64_t segment_resident_bytes(int fd, uint64_t offset, uint64_t bytes)
{
	size_t pages = bytes / getpagesize();
	scoped_free unsigned char *is_resident = mem_alloc(pages, 1);
	uint64_t resident_bytes = 0;

	if (segment_find_resident(fd, offset, pages, is_resident))
		for (size_t i = 0; i < pages; i++)
			resident_bytes += is_resident[i] ? getpagesize() : 0;
	return resident_bytes;
}
