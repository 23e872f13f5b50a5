/* The kernel's announcements of mappings, execs, forks and exits, from a ring on each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "process/tracker.h"

/* A zeroed one is closed. */
struct announcement_ring {
	int fd;
	struct perf_event_mmap_page *control;
	size_t mapped_bytes;
};

/* Its descriptor is readable when it is half full. 0 or -errno. */
int announcement_ring_open(struct announcement_ring *ring, int cpu, unsigned int cpu_count);
void announcement_ring_close(struct announcement_ring *ring);

struct announcement {
	uint64_t time_ns, order;
	struct perf_event_header *record;
};

/* Records from all rings, waiting to be put in order. A zeroed one is empty. */
struct announcements {
	VEC(struct announcement) waiting;
	uint64_t taken, lost;
	/* If set, the mappings of other processes are passed over, and their files not opened. */
	bool (*follows)(void *context, uint32_t pid);
	void *context;
};

void announcements_take(struct announcements *announcements, struct announcement_ring *ring);
/* Tells the tracker of those up to `until_ns`, a time from before the rings were read. */
void announcements_apply(struct announcements *announcements, struct tracker *tracker,
			 uint64_t until_ns);
void announcements_deinit(struct announcements *announcements);
