/* Whether one region of a live process is on a huge page. */
#pragma once

#include <stdint.h>

enum region_backing {
	REGION_ABSENT,
	REGION_ON_BASE_PAGES,
	REGION_ON_OWN_HUGE_PAGE,
	REGION_ON_SHARED_HUGE_PAGE, /* that is mapped elsewhere too */
};

/*
 * What one region is mapped to now, as its first page shows; or -errno. Before Linux 6.7 that
 * takes the frame's flags, which only root may read.
 */
int region_backing_of(int pagemap_fd, uint64_t start);
