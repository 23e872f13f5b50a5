/* Names the locations in JIT code. */
#pragma once

#include "protocol/job.h"

/* Adds the addresses of `keys`, in order, with their names from a perf map file. */
void resolve_jit(int perf_map_fd, const struct site_key *keys, size_t count, struct site_map *map);
