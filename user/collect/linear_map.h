/* Where a page of ours lies in the kernel's map of all memory. The kernel says it: none is read. */
#pragma once

#include "arch/host.h"

/*
 * `page` is a writable, shared mapping of the first page of the memfd `fd`. 0, or -errno: that of
 * perf_event_open(), or -ENODATA if the kernel gave no such pair this time.
 */
int linear_map_locate(int fd, char *page, struct page_addresses *found);
