/* Shared memory itself. A process maps only the pages of it that it has touched. */
#pragma once

#include "process/address_space.h"

/*
 * The file behind a mapping of shared memory, in which holes are the pages that do not exist. -1
 * for any other mapping, and where we may not open it.
 */
int segment_open(uint32_t pid, const struct area *area);
