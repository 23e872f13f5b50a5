/*
 * Where every sample ends up, whether BPF or the loader counted it: the tally of the current
 * interval. The collector owns what it points to, and only the sampling thread uses it.
 */
#pragma once

#include "collect/options.h"
#include "collect/sampler.h"
#include "source/lines.h"

struct sink {
	const struct collector_options *options;
	struct sampler *sampler;
	struct tracker *tracker;
	struct tally *tally;
	struct runtime_watch *runtimes;
	uint64_t bpf_ns;     /* the time in BPF, up to the last drain */
	double pmu_scale;    /* of a PMU's weights, as it was at the last drain */
	uint16_t *cpu_nodes; /* its own; ask sink_cpu_nodes() */
	struct late_lines late_lines;
};

/* Fills and returns `stack`; NULL if `key` has none, or it was lost. A drain empties that map. */
struct stack *sink_find_stack(const struct sink *sink, const struct count_key *key,
			      uint64_t time_ns, struct stack *stack);
/* The account of the samples that have these flags. */
struct sample_counts *sink_counts(const struct sink *sink, unsigned int flags);
/* Adds what BPF has counted, and returns its id in the tally. */
uint32_t sink_add_count(struct sink *sink, const struct count_key *key,
			const struct count_value *value);
/* Counts a sample that BPF has not. `stack` may be NULL. */
void sink_add_sample(struct sink *sink, const struct sample *sample, const struct stack *stack);

/* The node, plus 1, of each of CPU_LIMIT CPUs. */
const uint16_t *sink_cpu_nodes(struct sink *sink);
