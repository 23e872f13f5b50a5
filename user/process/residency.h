/* Which parts of a live mapping are resident, and which of those are huge or copy-on-write. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

/*
 * Regions in a row that are alike: absent, sparse, dense, full or huge, and each with copy-on-write
 * pages or with none. The zero page and swapped pages are not resident.
 */
struct page_extent {
	uint64_t start, end;
	uint64_t resident_bytes, huge_bytes;
	/*
	 * Resident pages that a collapse copies and cannot free: anonymous ones that are mapped
	 * elsewhere too, and a file mapping's private copies.
	 */
	uint64_t cow_bytes;
};

typedef VEC(struct page_extent) page_extent_list;

struct residency_query {
	int pagemap_fd;		    /* -1 leaves only mappings that are alike throughout */
	struct page_extent mapping; /* with the byte counts of smaps */
	bool file_backed;	    /* shared memory is too */
	uint64_t start, end;	    /* the part of the mapping to read */
	uint64_t region_bytes;
	uint64_t deadline_ns;
	size_t most_extents;
	/* Unless 0, from segment_open(): then pages count whether or not they are mapped here. */
	int segment_fd;
	uint64_t file_offset; /* of the mapping's start in that */
};

/*
 * Fills an empty list from `start`, as far as the deadline and `most_extents` allow. Before Linux
 * 6.7 the kernel does not say which regions are huge, so the mapping's huge bytes are spread over
 * its full ones. Nor does it mark the zero page, which may then pass for copy-on-write.
 */
void residency_read(const struct residency_query *query, page_extent_list *extents);
/* Sets a byte for each of a few pages to whether it is resident and no file's. False if it failed.
 */
bool residency_find_anonymous(int pagemap_fd, uint64_t start, size_t pages,
			      unsigned char *is_resident);
/*
 * Counts the resident and copy-on-write bytes between `extent`'s bounds, as they are now and with
 * no help from smaps. The zero page counts as both. False if the process has ended or exec'd.
 */
bool residency_count(int pagemap_fd, bool file_backed, struct page_extent *extent);
