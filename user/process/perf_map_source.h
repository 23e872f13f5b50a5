/*
 * Finds the /tmp/perf-PID.map that names a process's JIT code. Anyone can write to /tmp, so a map
 * counts only if the process's user owns it, or root does and all may read it. Each call that opens
 * one gives a descriptor, -EPERM once it has warned of another owner, or another -errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What it takes to find a map after its process has gone. It never changes. */
struct perf_map_source;

/* That of a live process. */
int perf_map_open_own(uint32_t pid);
/* That of a recorded one, whose user is not known. It may be `owner`'s, ours or root's. */
int perf_map_open_recorded(uint32_t pid, uint32_t owner);

/*
 * `forked_from` is the parent whose code it inherited, or 0 if that is not known. Of a process that
 * is gone, `parent_pid` shows the folder and the user. NULL if neither can be read.
 */
struct perf_map_source *perf_map_source_create(uint32_t pid, uint32_t parent_pid,
					       uint32_t forked_from);
void perf_map_source_destroy(struct perf_map_source *source);
/* Whether the process still runs as the same user. */
bool perf_map_source_is_current(const struct perf_map_source *source);
/* The process's own map, or else the nearest of the parents that it forked from with no exec. */
int perf_map_source_open(const struct perf_map_source *source);
