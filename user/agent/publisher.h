/*
 * Names what the collector gathered, and writes the snapshot and the metrics. It has a thread of
 * its own, so that neither a large binary nor a slow disk holds up sampling or HTTP.
 */
#pragma once

#include "agent/document.h"
#include "agent/store.h"
#include "collect/collector.h"
#include "tally/tally.h"

struct publisher_options {
	struct store_options store; /* with no directory, no snapshot is saved */
	const char *textfile;
	uint64_t max_series;
};

/* The samples between two cuts: an interval, or a part of one that a pprof client asked for. */
struct slice {
	struct tally *tally;
	uint64_t start_ns, end_ns;
	bool ends_interval;
	uint64_t dropped_intervals; /* since the start */

	/* The results, for the caller to free. The last two come only at an interval's end. */
	struct profile *profile;
	struct profile *interval; /* NULL if this slice is all of it */
	struct document metrics;
};

struct publisher;

/* Checks the outputs. `options` must outlive the publisher. 0, or -errno once logged. */
int publisher_create(const struct publisher_options *options, struct publisher **result);
/* Starts the thread, the only one to call symbolizer_resolve(). 0, or -errno once logged. */
int publisher_start(struct publisher *publisher, struct collector *collector);
/* It must have no slice. */
void publisher_destroy(struct publisher *publisher);

/* The metrics before the first slice. */
struct document publisher_first_metrics(const struct publisher *publisher);

/* Hands over a slice, one at a time, until publisher_wait() returns. */
void publisher_submit(struct publisher *publisher, struct slice *slice);
/* Readable once publisher_wait() would not block. */
int publisher_fd(const struct publisher *publisher);
void publisher_wait(struct publisher *publisher);
