/* The events by which the kernel announces mappings, execs, forks and exits, and their rings. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/vec.h"

enum announced {
	ANNOUNCE_CODE, /* forks, execs, exits and executable mappings */
	ANNOUNCE_ALL,  /* other mappings too */
};

/* Of one CPU. A zeroed one is closed. */
struct announcement_ring {
	int fd; /* readable when it is a quarter full; its event announces nothing */
	int cpu;
	struct perf_event_mmap_page *control;
	size_t mapped_bytes;
	VEC(int) announcers; /* the events that write to it */
	/* It is there for the mappings that hold no code. The rest is in another ring too. */
	bool is_for_data;
};

/* It may be smaller than `bytes`, a power of two. 0 or -errno. */
int announcement_ring_open(struct announcement_ring *ring, int cpu, size_t bytes);
void announcement_ring_close(struct announcement_ring *ring);
/* Of a thread and all that it starts from now on, or with a `tid` of -1 of all. 0 or -errno. */
int announcement_ring_listen(struct announcement_ring *ring, int tid, enum announced what);
/* Closes all but the last `kept` of those. */
void announcement_ring_hush(struct announcement_ring *ring, size_t kept);
