/* The kernel's interface in /proc/PID/pagemap. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

/* PAGEMAP_SCAN of Linux 6.7, which older headers lack. */
struct scan_arguments {
	uint64_t size, flags, start, end, walk_end, runs, run_count, max_pages;
	uint64_t inverted, required, any_of, returned;
};

struct scan_run {
	uint64_t start, end, categories;
};

#define SCAN_PAGEMAP _IOWR('f', 16, struct scan_arguments)
#define ENTRY_PRESENT (1ULL << 63)
#define ENTRY_FILE (1ULL << 61)
#define ENTRY_EXCLUSIVE (1ULL << 56)
#define ENTRY_FRAME ((1ULL << 55) - 1)

enum {
	CATEGORY_PRESENT = 1 << 3,
	CATEGORY_ZERO_PAGE = 1 << 5,
	CATEGORY_HUGE = 1 << 6,
};
