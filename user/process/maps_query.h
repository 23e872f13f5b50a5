/* One mapping of a live process, at a cost that does not grow with the rest. Linux 6.11 or later.
 */
#pragma once

#include <limits.h>

#include "process/address_space.h"

struct queried_area {
	struct area area;
	char name[PATH_MAX]; /* `area.name` may point here */
};

bool maps_query_works(void);
/* A descriptor for the two below, or -1. */
int maps_query_open(uint32_t pid);
bool maps_query_at(int fd, uint64_t address, struct queried_area *found);
/* The first executable mapping that ends above `address`. */
bool maps_query_next_code(int fd, uint64_t address, struct queried_area *found);
