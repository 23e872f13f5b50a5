/* Fits the BPF programs and their maps to the machine, the source and the rate. */
#pragma once

#include "collect/options.h"
#include "collect/sampler.h"

enum {
	FEWEST_LINE_ENTRIES = 2048
};

uint64_t sizing_drain_interval_ns(const struct collector_options *options,
				  const struct event_plan *plan);
/* Completes `fixed`, and loads the sampler with it. 0, or -errno once logged. */
int sizing_load(const struct collector_options *options, const struct sampling_plan *plan,
		struct load_options *fixed, struct sampler *sampler);
/* The CPU time for one window of `options->budget`. */
uint64_t sizing_budget_ns(const struct collector_options *options, const struct event_plan *plan);
/* The kernel's limit if the plan is faster, which it would throttle and not say so; else 0. */
uint64_t sizing_exceeded_limit_hz(const struct event_plan *plan);
