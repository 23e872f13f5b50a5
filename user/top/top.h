/* A live view of the latest samples, on the whole screen. */
#pragma once

#include "top/feed.h"

struct top_options {
	struct feed_options feed;
	struct filter where;   /* the keys change it */
	const char *directory; /* for snapshots */
};

/* Runs until `q`, SIGINT, SIGTERM or SIGHUP. 0, or an error once logged. */
int top_run(struct top_options *options);
