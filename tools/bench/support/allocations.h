/* The file that allocations.c writes and find_blocks.c reads. */
#pragma once

#include <stdint.h>

#define LOG_MAX_ALLOCATIONS (32UL << 20)

struct allocation {
	uint64_t time_ns, start;
	uint32_t bytes, site;
};

struct allocation_log {
	uint64_t count; /* beyond the maximum, the log is cut short */
	struct allocation allocations[];
};
