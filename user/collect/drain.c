#include "collect/drain.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "collect/ranges.h"
#include "collect/sizing.h"
#include "source/lines.h"
#include "util/log.h"
#include "util/units.h"

enum {
	BATCH_ENTRIES = 512,
};

typedef void map_entry_visitor(void *context, const void *key, const void *value);

/* `visit` may be NULL. */
static int drain_map(const struct bpf_map *map, map_entry_visitor *visit, void *context)
{
	size_t key_bytes = bpf_map__key_size(map), value_bytes = bpf_map__value_size(map);
	scoped_free char *keys = mem_resize(NULL, BATCH_ENTRIES, key_bytes);
	scoped_free char *values = mem_resize(NULL, BATCH_ENTRIES, value_bytes);
	uint32_t position = 0;
	int error = 0;

	while (!error) {
		uint32_t count = BATCH_ENTRIES;

		error = bpf_map_lookup_and_delete_batch(bpf_map__fd(map), &position, &position,
							keys, values, &count, NULL);
		/* The end comes as ENOENT, with the last entries. */
		if (error && error != -ENOENT)
			return error;
		for (uint32_t i = 0; visit && i < count; i++)
			visit(context, keys + i * key_bytes, values + i * value_bytes);
	}
	return 0;
}

struct draining {
	struct sink *sink;
	struct table range_heat;
};

static void take_count(void *context, const void *key, const void *value)
{
	struct draining *draining = context;

	sink_add_count(draining->sink, key, value);
	range_heat_add(&draining->range_heat, draining->sink->tracker, key, value);
}

static void take_region(void *tally, const void *key, const void *value)
{
	tally_add_region(tally, key, value);
}

static int take_counters(struct sink *sink, uint32_t index, struct drain_gaps *gaps)
{
	struct sample_counts *counts =
		sink_counts(sink, index >= COUNTERS_BESIDE ? SAMPLE_BESIDE : 0);
	int cpu_count = libbpf_num_possible_cpus();
	scoped_free struct counters *cpus = mem_alloc(cpu_count, sizeof(*cpus));
	struct profile_run *run = tally_run(sink->tally);
	int fd = bpf_map__fd(sink->sampler->bpf->maps.counters);
	int error = bpf_map_lookup_elem(fd, &index, cpus);

	if (error)
		return error;
	for (struct counters *cpu = cpus; cpu < cpus + cpu_count; cpu++) {
		counts->taken += cpu->taken;
		sink->bpf_ns += cpu->run_ns;
		for (int reason = 0; reason < LOSS_COUNT; reason++)
			counts->lost[reason] += cpu->lost[reason];
		run->lost_region_samples += index < COUNTERS_BESIDE ? cpu->lost_region_samples : 0;
		run->lost_line_samples += cpu->lost_line_samples;
		gaps->lost_stacks += cpu->lost_stacks;
		gaps->unstreamed += cpu->unstreamed;
		*cpu = (struct counters){ 0 };
	}
	return bpf_map_update_elem(fd, &index, cpus, BPF_ANY);
}

static void take_line(void *context, const void *key, const void *value)
{
	struct sink *sink = context;

	line_add_to_tally(sink->tally, key, value, sink_cpu_nodes(sink));
}

void drain_limit_lines(struct sink *sink)
{
	size_t entries = sink->sampler->bpf->rodata->options.line_capacity ?: FEWEST_LINE_ENTRIES;

	tally_limit_lines(sink->tally, 2 * entries);
}

static int drain_lines(struct sink *sink, int generation)
{
	struct sampler *sampler = sink->sampler;

	if (!sampler->bpf->bss->line_entries[generation])
		return 0;
	sampler->bpf->bss->line_entries[generation] = 0;
	return drain_map(SAMPLER_MAP(sampler, lines, generation), take_line, sink);
}

int drain_generation(struct sink *sink, int generation, struct drain_gaps *gaps)
{
	struct draining draining = { sink, range_heat_create() };
	struct sampler *sampler = sink->sampler;
	int error = take_counters(sink, generation, gaps);

	if (!error && sampler->bpf->rodata->options.pmu_is_beside)
		error = take_counters(sink, COUNTERS_BESIDE + generation, gaps);
	if (!error)
		error = drain_map(SAMPLER_MAP(sampler, counts, generation), take_count, &draining);
	if (!error)
		error = drain_map(SAMPLER_MAP(sampler, regions, generation), take_region,
				  sink->tally);
	if (!error)
		error = drain_lines(sink, generation);
	if (!error && sink->options->source.stacks)
		error = drain_map(SAMPLER_MAP(sampler, stacks, generation), NULL, NULL);
	drain_limit_lines(sink);
	range_heat_publish(&draining.range_heat, sampler);
	return error;
}

void drain_warn_of_gaps(struct drain_gaps *gaps)
{
	if (gaps->lost_stacks)
		log_warning(
			"%s samples are counted without their stacks, which found no room. Raise --map-entries.",
			format_count(gaps->lost_stacks).text);
	if (gaps->unstreamed)
		log_warning(
			"%s samples are in the report but not in --samples: they came too fast. Lower --freq, or raise --period.",
			format_count(gaps->unstreamed).text);
	gaps->lost_stacks = gaps->unstreamed = 0;
}
