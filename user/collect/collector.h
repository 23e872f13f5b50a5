/* A live run: loads the BPF programs, opens the events, and gathers their counts. */
#pragma once

#include "collect/options.h"
#include "tally/tally.h"

struct collector;

/* Starts sampling, or says why it cannot. `options` must outlive the collector. */
int collector_start(const struct collector_options *options, struct collector **result);
void collector_destroy(struct collector *collector);

/* Call collector_service() when this is readable, or after collector_timeout_ms(). */
int collector_fd(const struct collector *collector);
int collector_timeout_ms(struct collector *collector);
int collector_service(struct collector *collector);

/* Samples gathered since the last cut. */
uint64_t collector_samples(const struct collector *collector);
/* Whether all that --pid named has exited, later children too. */
bool collector_targets_gone(struct collector *collector);

/* Ends sampling. A last cut follows. */
void collector_stop(struct collector *collector);
/* Ends an interval and begins the next, with no gap. The caller names and destroys the tally. */
int collector_cut(struct collector *collector, struct tally **result);

/* Adds our CPU time since the last call, and our peak memory. For the thread that has named `run`.
 */
void collector_add_own_cost(struct collector *collector, struct profile_run *run);

/* For naming tallies, which one other thread may do while this one goes on collecting. */
struct symbolizer *collector_symbolizer(struct collector *collector);
