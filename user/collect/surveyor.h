/*
 * A target may exit before the first cut, so a thread measures its memory at ever longer intervals.
 * Walking page tables is dear, and one that outlived a cut can wait for the next.
 */
#pragma once

#include "tally/tally.h"

/* A zeroed one does nothing. */
struct surveyor {
	struct background *thread;
	struct survey survey; /* the thread's while it is busy */
	uint64_t start_ns, next_ns;
	bool is_retired;
};

/* 0, or -errno once logged. It must not move afterwards. */
int surveyor_start(struct surveyor *surveyor);
void surveyor_deinit(struct surveyor *surveyor);
/* Adds a finished survey to `tally`, and begins the next if that is due. */
void surveyor_service(struct surveyor *surveyor, struct tally *tally);
/* At a cut. With `waits`, `tally` still gets the survey that is under way. */
void surveyor_retire(struct surveyor *surveyor, struct tally *tally, bool waits);
