/* What the parts of the collector share. */
#pragma once

#include "collect/collector.h"
#include "collect/cpu_events.h"
#include "collect/recipe_misses.h"
#include "collect/recipe_store.h"
#include "collect/sampler.h"
#include "collect/skid.h"
#include "util/background.h"

struct collector {
	const struct collector_options *options;
	struct event_plan plan;
	enum skid skid; /* of the timer */
	struct sampler sampler;
	struct recipe_store recipe_store;
	struct machine_events events;
	struct ring_buffer *ring;
	VEC(struct ring_record) records; /* taken from the ring, and not yet handled */
	struct tracker *tracker;
	struct symbolizer *symbolizer;
	struct recipe_misses *misses; /* NULL for other sources than the timer */

	struct spe_collector *spe; /* NULL for other sources */
	uint16_t *cpu_nodes;	   /* ask lines_cpu_nodes() */

	struct tally *tally;
	uint64_t interval_start_ns, accounted_cpu_ns, stop_ns;
	uint64_t drain_interval_ns, last_drain_ns, next_drain_ns;
	bool was_cut;

	struct background *surveyor; /* NULL with no --pid or COMMAND */
	struct survey survey;	     /* the surveyor's while it is busy */
	uint64_t next_survey_ns;

	uint64_t lost_stacks, unstreamed; /* in this interval */
};

/* targets.c. Each returns 0, or -errno once logged. */
int targets_prepare(const struct targets *targets, struct load_options *options);
int targets_install(struct collector *collector);

/* records.c */
int ring_open(struct collector *collector);
/* Handles what came up the ring and the CPUs' announcements. */
void ring_handle(struct collector *collector);
/* Has BPF tell of this process again, at its next sample. */
void ring_await_process(void *sampler, const struct process *process);

/* Counts a sample that BPF has not. */
void count_in_loader(struct collector *collector, const struct sample *sample);
recipe_miss_visitor count_recipe_miss;

/* lines.c */
void lines_prepare(enum source source, unsigned int cpus, struct load_options *options);
int lines_drain(struct collector *collector, int generation);
/* Drops the least contended lines from the tally, once it holds too many. */
void lines_limit(struct collector *collector);
/* The node, plus 1, of each of CPU_LIMIT CPUs. */
const uint16_t *lines_cpu_nodes(struct collector *collector);

/* drain.c */
/* Swaps the maps, and moves their counts into the tally. 0, or -errno once logged. */
int drain_maps(struct collector *collector);
/* Fills `stack` and returns it; NULL if `key` has none, or it was lost. */
struct stack *find_stack(const struct collector *collector, const struct count_key *key,
			 struct stack *stack);
/* Decodes what `key` holds in raw form. */
struct count_details count_details_of(const struct count_key *key, const struct stack *stack);

typedef void map_entry_visitor(void *context, const void *key, const void *value);
/* Empties a hash map that no program uses. `visit` may be NULL. 0 or -errno. */
int drain_map(const struct bpf_map *map, map_entry_visitor *visit, void *context);

/* ranges.c: the mappings that took the most samples in one drain. */
struct table range_heat_create(void);
void range_heat_add(struct table *heat, struct tracker *tracker, const struct count_key *key,
		    const struct count_value *value);
/* Publishes them, so that BPF needs one entry a mapping and not one a page. Empties `heat`. */
void range_heat_publish(struct table *heat, struct sampler *sampler);
