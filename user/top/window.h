/* The latest samples, as the profiles of a few short intervals. Copies of a window share those. */
#pragma once

#include "profile/query.h"

struct interval {
	struct profile *profile;
	_Atomic unsigned int holders;
};

/* A zeroed one is empty. Threads may each hold a copy, but only one may query the profiles. */
struct window {
	VEC(struct interval *) intervals; /* oldest first */
};

/* Takes `profile`, and drops the oldest intervals for as long as the rest cover `least_ns`. */
void window_slide(struct window *window, struct profile *profile, uint64_t least_ns);
struct window window_copy(const struct window *window);
void window_clear(struct window *window);

/* As `pgbpf report` would query its snapshot. `where` must outlive the result. */
struct query *window_query(const struct window *window, struct key_list keys,
			   const struct filter *where);
/* Writes a new snapshot in `directory`, and logs its name or the failure. */
void window_save(const struct window *window, const char *directory);
