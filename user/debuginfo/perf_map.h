/* The names that a JIT compiler gives its code, in /tmp/perf-PID.map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Of a larger file only the end is read, since later lines replace earlier ones. */
#define PERF_MAP_MAX_BYTES (256 << 20)

struct jit_name {
	uint64_t address; /* asked for */
	uint64_t start;
	char *name; /* NULL if there is none; the caller frees it */
};

/*
 * Fills `names`, which are in address order, in one pass over the file. A name that the JIT may not
 * have finished writing ends in "...". The caller keeps `fd`.
 */
void perf_map_find(int fd, struct jit_name *names, size_t count);
