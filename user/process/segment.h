/* Shared memory itself. A process maps only the pages of it that it has touched. */
#pragma once

#include "process/address_space.h"

/*
 * The file behind a mapping of shared memory. -1 for any other mapping, and where we may not open
 * it or see which of its pages are resident.
 */
int segment_open(uint32_t pid, const struct area *area);
/* Sets a byte for each page to whether it is resident. False if that failed. */
bool segment_find_resident(int fd, uint64_t offset, size_t pages, unsigned char *is_resident);
/* Of a short stretch. */
uint64_t segment_resident_bytes(int fd, uint64_t offset, uint64_t bytes);
