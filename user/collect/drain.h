/* Moves the counts of a finished generation from the BPF maps into the tally. */
#pragma once

#include "collect/sink.h"

/* Samples that are counted, and lack something. */
struct drain_gaps {
	uint64_t lost_stacks, unstreamed;
};

/* Drops the least contended lines from the tally, once it holds too many. */
void drain_limit_lines(struct sink *sink);
/* No program may be using `generation`. Adds to `gaps`. 0 or -errno. */
int drain_generation(struct sink *sink, int generation, struct drain_gaps *gaps);
/* Warns of them, and starts them anew. */
void drain_warn_of_gaps(struct drain_gaps *gaps);
