/* What sampling costs: the CPU time and the memory of the loader, its workers and BPF. */
#pragma once

#include "collect/sampler.h"
#include "symbolize/symbolizer.h"

/* Set the first two, which it borrows, and zero the rest. */
struct own_cost {
	const struct sampler *sampler;
	struct symbolizer *symbolizer;

	_Atomic uint64_t bpf_ns;
	uint64_t accounted_cpu_ns, map_bytes;
};

/* So far. Any thread may call it. `context` is a struct own_cost. */
uint64_t own_cpu_ns(void *context);
/* Adds the CPU time since the last call, and sets the peak memory. */
void own_cost_add_to(struct own_cost *cost, struct profile_run *run);
