/* Waiting out a run of `record`. */
#pragma once

#include "cli/child.h"
#include "collect/collector.h"

struct record_loop {
	uint64_t duration_ns; /* 0: as long as the child runs */
	bool shows_progress;
	struct child child;
	int signal_fd;
	uint64_t signalled_ns; /* 0 unless a signal ended the run */
};

/* From here on, Ctrl-C and SIGTERM end the run and not the program. 0, or -errno once logged. */
int record_loop_catch_signals(struct record_loop *loop);
/* Services the collector until the time is up, the targets are gone, or a signal comes. */
int record_loop_run(struct record_loop *loop, struct collector *collector);
/*
 * From here on, a signal leaves `symbolizer` a second to name the rest, so that the report and the
 * files still come. Give NULL before it is destroyed.
 */
void record_loop_watch_naming(const struct record_loop *loop, struct symbolizer *symbolizer);
/* Shows a line in place of the progress line, if there is one. NULL clears it. */
void record_loop_show(const struct record_loop *loop, const char *text);
