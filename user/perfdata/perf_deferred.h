/* Holds samples back until the user's part of their call chain has come. */
#pragma once

#include "perfdata/perf_timeline.h"

struct deferrals {
	void (*deliver)(void *context, struct happening *happening);
	void *context;
	struct table threads;
	size_t held;
};

void deferrals_init(struct deferrals *deferrals, void (*deliver)(void *, struct happening *),
		    void *context);
/* For a timeline. `context` is the deferrals, which pass all else on at once. */
void deferrals_take(void *context, struct happening *happening);
/* Delivers the samples that still wait, with their chains cut, and frees all. */
void deferrals_finish(struct deferrals *deferrals);
