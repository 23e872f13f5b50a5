/* Passes the announcements of all rings on to the tracker, in the order of time. */
#pragma once

#include "collect/announcement_ring.h"
#include "collect/passers.h"
#include "process/tracker.h"

struct ring_cursor {
	struct announcement_ring *ring;
	/* The kernel writes to the cache line of the originals with each record. */
	const char *data;
	uint64_t mask;
	uint64_t tail, head;
	uint64_t time_ns; /* of the record at `tail` */
};

/* A zeroed one is ready. */
struct announcements {
	uint64_t lost;
	/* Unless NULL, a bit for each pid. The mappings of other processes are passed over. */
	const uint64_t *followed;
	uint32_t unwanted_pid; /* the tracker has just refused a mapping of it */
	struct passers passers;
	VEC(struct ring_cursor) cursors; /* a heap, with the oldest record first */
};

/* Includes a ring in the next announcements_apply(). */
void announcements_take(struct announcements *announcements, struct announcement_ring *ring);
/* Tells the tracker of those up to `until_ns`, a time from before the rings were taken. */
void announcements_apply(struct announcements *announcements, struct tracker *tracker,
			 uint64_t until_ns);
/* Empties a ring, and counts what it held as lost. */
void announcements_discard(struct announcements *announcements, struct announcement_ring *ring);
void announcements_deinit(struct announcements *announcements);
