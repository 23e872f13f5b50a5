#include "process/region_backing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kernel-page-flags.h>

#include "process/pagemap.h"
#include "util/scope.h"

/* 1, 0 or -errno. */
static int is_huge(int pagemap_fd, uint64_t start, uint64_t frame)
{
	const uint64_t wanted = 1 << KPF_THP | 1 << KPF_COMPOUND_HEAD;
	struct scan_run run;
	struct scan_arguments scan = {
		.size = sizeof(scan),
		.start = start,
		.end = start + getpagesize(),
		.runs = (uintptr_t)&run,
		.run_count = 1,
		.inverted = CATEGORY_ZERO_PAGE,
		.required = CATEGORY_HUGE | CATEGORY_ZERO_PAGE,
	};
	int count = ioctl(pagemap_fd, SCAN_PAGEMAP, &scan);
	uint64_t flags;

	if (count >= 0)
		return count;
	scoped_fd fd = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);

	if (!frame || pread(fd, &flags, sizeof(flags), (off_t)(frame * sizeof(flags))) <= 0)
		return -EACCES;
	return (flags & (wanted | 1 << KPF_ZERO_PAGE)) == wanted;
}

int region_backing_of(int pagemap_fd, uint64_t start)
{
	uint64_t entry;

	if (pread(pagemap_fd, &entry, sizeof(entry),
		  (off_t)(start / getpagesize() * sizeof(entry))) <= 0)
		return -ESRCH;
	if (!(entry & ENTRY_PRESENT))
		return REGION_ABSENT;
	int huge = is_huge(pagemap_fd, start, entry & ENTRY_FRAME);

	if (huge <= 0)
		return huge ?: REGION_ON_BASE_PAGES;
	return entry & ENTRY_EXCLUSIVE ? REGION_ON_OWN_HUGE_PAGE : REGION_ON_SHARED_HUGE_PAGE;
}
