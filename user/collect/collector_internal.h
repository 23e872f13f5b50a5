/* The parts of a collector, which only it and its tests see. None of them knows the whole. */
#pragma once

#include "collect/collector.h"
#include "collect/drain.h"
#include "collect/machine.h"
#include "collect/own_cost.h"
#include "collect/recipe_store.h"
#include "collect/ring.h"
#include "collect/runtimes.h"
#include "collect/spe.h"
#include "collect/surveyor.h"

struct collector {
	struct sampling_plan plan;
	struct sampler sampler;
	struct machine_events events;
	struct sink sink;
	struct ring_reader ring;
	struct recipe_store recipe_store;
	struct spe_collector *spe; /* NULL for other sources */
	struct surveyor surveyor;
	struct runtimes runtimes;
	struct symbolizer *symbolizer;
	struct own_cost cost;
	struct vmstat vmstat; /* at the start of the interval */

	struct drain_gaps gaps; /* in this interval, like the next */
	struct pmu_time pmu_time;
	uint64_t interval_start_ns, stop_ns;
	uint64_t drain_interval_ns, last_drain_ns;
};
