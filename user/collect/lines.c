/* The drain of the cache-line maps. */
#include "collect/collector_internal.h"

#include <stdio.h>

#include "source/lines.h"

enum {
	ENTRIES_PER_CPU = 128,
	FEWEST_ENTRIES = 2048,
	MOST_ENTRIES = 1 << 16,
	/* One set for four entries: a set then meets a few new lines a second. */
	ENTRIES_PER_SET = 4,
};

void lines_prepare(enum source source, unsigned int cpus, struct load_options *options)
{
	uint32_t entries = FEWEST_ENTRIES;

	/* A first touch says nothing of contention, and SPE's lines are found in user space. */
	if (source == SOURCE_FAULTS || source == SOURCE_SPE)
		return;
	while (entries < cpus * ENTRIES_PER_CPU && entries < MOST_ENTRIES)
		entries *= 2;
	options->line_capacity = entries;
	options->line_set_mask = entries / ENTRIES_PER_SET - 1;
}

const uint16_t *lines_cpu_nodes(struct collector *collector)
{
	struct cpu_set nodes = { 0 }, cpus;
	char path[64];

	if (collector->cpu_nodes)
		return collector->cpu_nodes;
	collector->cpu_nodes = mem_alloc(CPU_LIMIT, sizeof(*collector->cpu_nodes));
	cpu_set_read(&nodes, "/sys/devices/system/node/online");
	for (unsigned int node = 0; node < CPU_LIMIT; node++) {
		if (!cpu_set_has(&nodes, node))
			continue;
		snprintf(path, sizeof(path), "/sys/devices/system/node/node%u/cpulist", node);
		if (!cpu_set_read(&cpus, path))
			cpu_nodes_set(collector->cpu_nodes, &cpus, node);
	}
	return collector->cpu_nodes;
}

static void take_line(void *context, const void *key, const void *value)
{
	struct collector *collector = context;

	line_add_to_tally(collector->tally, key, value, lines_cpu_nodes(collector));
}

void lines_limit(struct collector *collector)
{
	size_t entries = collector->sampler.bpf->rodata->options.line_capacity ?: FEWEST_ENTRIES;

	tally_limit_lines(collector->tally, 2 * entries);
}

int lines_drain(struct collector *collector, int generation)
{
	struct sampler *sampler = &collector->sampler;

	if (!sampler->bpf->bss->line_entries[generation])
		return 0;
	sampler->bpf->bss->line_entries[generation] = 0;
	int error = drain_map(SAMPLER_MAP(sampler, lines, generation), take_line, collector);

	lines_limit(collector);
	return error;
}
