/* The source `spe`: its samples come from each CPU's trace, and are counted in user space. */
#pragma once

#include "collect/cpu_events.h"
#include "collect/sink.h"

struct spe_collector;

/* It borrows both. NULL unless the events' PMU is SPE; the calls below then do nothing. */
struct spe_collector *spe_collector_create(struct machine_events *events, struct sink *sink);
void spe_collector_destroy(struct spe_collector *spe);
/* Counts what `all` the traces hold, or only those that are filling up. `stop_ns` may be 0. */
void spe_collect(struct spe_collector *spe, bool all, uint64_t stop_ns);
void spe_warn_of_gaps(struct spe_collector *spe);
