/* Shared memory itself. A process maps only the pages of it that it has touched. */
#pragma once

#include "process/address_space.h"

/*
 * The file behind a mapping of shared memory, in which holes are the pages that do not exist. -1
 * for any other mapping, and where we may not open it.
 */
int segment_open(uint32_t pid, const struct area *area);
/* Of a short stretch. SEEK_HOLE would walk on to the segment's end, so it asks page by page. */
uint64_t segment_existing_bytes(int fd, uint64_t offset, uint64_t bytes);
