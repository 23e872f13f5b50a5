/* Which parts of a live mapping are resident, and which of those are huge. */
#pragma once

#include <stdint.h>

#include "util/vec.h"

/* Regions in a row that are alike: absent, sparse, dense, full, or huge. */
struct page_extent {
	uint64_t start, end;
	uint64_t resident_bytes, huge_bytes;
};

typedef VEC(struct page_extent) page_extent_list;

struct residency_query {
	int pagemap_fd;		    /* -1 leaves only mappings that are alike throughout */
	struct page_extent mapping; /* with the byte counts of smaps */
	uint64_t region_bytes;
	uint64_t deadline_ns;
	size_t most_extents;
};

/*
 * Fills an empty list from the mapping's start, as far as the deadline and `most_extents` allow.
 * Before Linux 6.7 the kernel does not say which regions are huge, so the mapping's huge bytes are
 * spread over its full ones.
 */
void residency_read(const struct residency_query *query, page_extent_list *extents);
