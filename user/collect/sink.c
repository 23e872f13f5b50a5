#include "collect/sink.h"

#include <bpf/bpf.h>
#include <stdio.h>

#include "collect/unwind_tables.h"
#include "source/data_source.h"

struct stack *sink_find_stack(const struct sink *sink, const struct count_key *key,
			      uint64_t time_ns, struct stack *stack)
{
	for (int generation = 0; (key->flags & SAMPLE_HAS_STACK) && generation < 2; generation++) {
		if (bpf_map_lookup_elem(bpf_map__fd(SAMPLER_MAP(sink->sampler, stacks, generation)),
					&key->caller, stack))
			continue;
		unwind_tables_check(sink->sampler, sink->tracker, key, time_ns, stack);
		return stack;
	}
	return NULL;
}

struct sample_counts *sink_counts(const struct sink *sink, unsigned int flags)
{
	struct profile_run *run = tally_run(sink->tally);

	return flags & SAMPLE_BESIDE ? &run->pmu.counts : &run->counts;
}

static uint64_t scaled_weight(const struct sink *sink, const struct count_key *key, uint64_t weight)
{
	bool is_of_pmu =
		key->flags & SAMPLE_BESIDE || tally_run(sink->tally)->unit == UNIT_ACCESSES;

	return is_of_pmu && sink->pmu_scale > 1 ? (uint64_t)((double)weight * sink->pmu_scale)
						: weight;
}

uint32_t sink_add_count(struct sink *sink, const struct count_key *key,
			const struct count_value *value)
{
	struct count_value scaled = *value;
	struct stack stack;
	struct count_details details = { .memory = data_source_decode(key->data_source),
					 .stack = sink_find_stack(sink, key, value->first_ns,
								  &stack) };

	scaled.weight = scaled_weight(sink, key, value->weight);
	sink_counts(sink, key->flags)->in_bpf += value->samples;
	return tally_add(sink->tally, key, &scaled, &details);
}

void sink_add_sample(struct sink *sink, const struct sample *sample, const struct stack *stack)
{
	struct count_details details = { .memory = data_source_decode(sample->key.data_source),
					 .stack = stack };
	struct sample scaled = *sample;

	scaled.weight = scaled_weight(sink, &sample->key, sample->weight);
	uint32_t id = tally_add_sample(sink->tally, &scaled, &details);

	sink_counts(sink, sample->key.flags)->taken++;
	if (sink->sampler->bpf->rodata->options.line_capacity)
		line_add_late_sample(sink->tally, &sink->late_lines, sample, sink_cpu_nodes(sink));
	if (sink->options->on_sample && !(sample->key.flags & SAMPLE_BESIDE))
		sink->options->on_sample(sink->options->context, sample, id);
}

const uint16_t *sink_cpu_nodes(struct sink *sink)
{
	struct cpu_set nodes = { 0 }, cpus;
	char path[64];

	if (sink->cpu_nodes)
		return sink->cpu_nodes;
	sink->cpu_nodes = mem_alloc(CPU_LIMIT, sizeof(*sink->cpu_nodes));
	cpu_set_read(&nodes, "/sys/devices/system/node/online");
	for (unsigned int node = 0; node < CPU_LIMIT; node++) {
		if (!cpu_set_has(&nodes, node))
			continue;
		snprintf(path, sizeof(path), "/sys/devices/system/node/node%u/cpulist", node);
		if (!cpu_set_read(&cpus, path))
			cpu_nodes_set(sink->cpu_nodes, &cpus, node);
	}
	return sink->cpu_nodes;
}
