/* Moves the counts of a finished generation from the BPF maps into the tally. */
#include "collect/collector_internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "source/data_source.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

/* A record can wait in the ring behind another that is not yet complete. */
#define STRAGGLER_NS (100 * NS_PER_MS)
#define LONGEST_WAIT_NS (15 * NS_PER_SECOND)

enum {
	BATCH_ENTRIES = 512,
};

int drain_map(const struct bpf_map *map, map_entry_visitor *visit, void *context)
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

struct stack *find_stack(const struct collector *collector, const struct count_key *key,
			 struct stack *stack)
{
	for (int generation = 0; (key->flags & SAMPLE_HAS_STACK) && generation < 2; generation++)
		if (!bpf_map_lookup_elem(
			    bpf_map__fd(SAMPLER_MAP(&collector->sampler, stacks, generation)),
			    &key->caller, stack))
			return stack;
	return NULL;
}

struct count_details count_details_of(const struct count_key *key, const struct stack *stack)
{
	struct count_details details = { .stack = stack };

	if (key->data_source)
		details.memory = data_source_decode(key->data_source);
	return details;
}

struct draining {
	struct collector *collector;
	struct table range_heat;
};

static void take_count(void *context, const void *key, const void *value)
{
	struct draining *draining = context;
	struct collector *collector = draining->collector;
	struct stack stack;
	struct count_details details = count_details_of(key, find_stack(collector, key, &stack));

	tally_add(collector->tally, key, value, &details);
	tally_run(collector->tally)->in_bpf += ((const struct count_value *)value)->samples;
	range_heat_add(&draining->range_heat, collector->tracker, key, value);
}

static void take_region(void *tally, const void *key, const void *value)
{
	tally_add_region(tally, key, value);
}

static int take_counters(struct collector *collector, uint32_t generation)
{
	scoped_free struct counters *cpus = mem_alloc(collector->events.cpu_count, sizeof(*cpus));
	struct profile_run *run = tally_run(collector->tally);
	int fd = bpf_map__fd(collector->sampler.bpf->maps.counters);
	int error = bpf_map_lookup_elem(fd, &generation, cpus);

	if (error)
		return error;
	for (struct counters *cpu = cpus; cpu < cpus + collector->events.cpu_count; cpu++) {
		run->taken += cpu->taken;
		for (int reason = 0; reason < LOSS_COUNT; reason++)
			run->lost[reason] += cpu->lost[reason];
		run->lost_region_samples += cpu->lost_region_samples;
		run->lost_line_samples += cpu->lost_line_samples;
		collector->lost_stacks += cpu->lost_stacks;
		collector->unstreamed += cpu->unstreamed;
		*cpu = (struct counters){ 0 };
	}
	return bpf_map_update_elem(fd, &generation, cpus, BPF_ANY);
}

static int drain_generation(struct collector *collector, int generation)
{
	struct draining draining = { collector, range_heat_create() };
	struct sampler *sampler = &collector->sampler;
	int error = take_counters(collector, generation);

	if (!error)
		error = drain_map(SAMPLER_MAP(sampler, counts, generation), take_count, &draining);
	if (!error)
		error = drain_map(SAMPLER_MAP(sampler, regions, generation), take_region,
				  collector->tally);
	if (!error)
		error = lines_drain(collector, generation);
	if (!error && collector->options->source.stacks)
		error = drain_map(SAMPLER_MAP(sampler, stacks, generation), NULL, NULL);
	range_heat_publish(&draining.range_heat, sampler);
	return error;
}

int drain_maps(struct collector *collector)
{
	uint64_t flip_ns = now_ns();
	int generation = sampler_flip(&collector->sampler);

	ring_handle(collector);
	spe_collect(collector, true);
	int error = generation < 0 ? generation : drain_generation(collector, generation);

	if (error)
		return fail(error,
			    "cannot read the BPF maps: %s. `pgbpf doctor` checks this machine.",
			    strerror(-error));
	uint64_t waiting_ns =
		collector->misses ? recipe_misses_oldest_ns(collector->misses) : UINT64_MAX;

	/* A miss needs its process. One that waits on a dead mount must not keep all later ones. */
	tracker_prune(collector->tracker,
		      MAX(MIN(flip_ns, waiting_ns), flip_ns - MIN(flip_ns, LONGEST_WAIT_NS)) -
			      STRAGGLER_NS);
	collector->last_drain_ns = flip_ns;
	collector->next_drain_ns = flip_ns + collector->drain_interval_ns;
	return 0;
}
