/* The loaded BPF object: its programs, its maps, and the questions that it can answer. */
#pragma once

#include <pthread.h>

#include "settings.h"
#include "source/events.h"
#include "unwind_rule.h"

#include "sampler.skel.h"

enum {
	RECIPE_SETS = 1 << 15,
};

struct sampler {
	struct sampler_bpf *bpf;
	/* Maps that we share with BPF as memory. */
	struct recipe_set *recipes;
	struct process_slot *processes;
	uint64_t *target_pids;
	struct code_slot *code_slots; /* only with stacks, like the next */
	struct unwind_set *unwind_rules;
	unsigned int unwind_evictions;
	unsigned int evictions; /* from `recipes` */
	size_t recipes_added;
	pthread_mutex_t kernel_reading;
};

struct sampler_sizes {
	uint32_t count_entries, region_entries, stack_entries, traced_entries;
	uint32_t ring_bytes;
	bool takes_fed_accesses;
};

/* Loads the programs that the plan needs. 0, or -errno once logged. */
int sampler_load(struct sampler *sampler, const struct sampling_plan *plan,
		 const struct load_options *options, const struct sampler_sizes *sizes);
/* Also after a failed load, and for a zeroed sampler. */
void sampler_unload(struct sampler *sampler);

struct bpf_program *sampler_program(const struct sampler *sampler, enum source source);
/* Switches generations, and returns the old one once no program uses it; or -errno. */
int sampler_flip(struct sampler *sampler);
#define SAMPLER_MAP(sampler, name, generation)                                                     \
	((generation) ? (sampler)->bpf->maps.name##_1 : (sampler)->bpf->maps.name##_0)

/* Runs one of the raw_tp programs with two arguments. Its result, or -errno. */
int sampler_run(const struct bpf_program *program, uint64_t first, uint64_t second);
/* Completes the page of sample->address, as `task` sees it now; 0 stands for ourselves. */
void sampler_look_up_page(struct sampler *sampler, uint64_t task, struct sample *sample);
/* 0 or -errno. Any thread may call it. `context` is a struct sampler. */
int sampler_read_kernel(void *context, uint64_t address, void *bytes, size_t count);
/* As finder.ask_symbols, and from any thread too. */
char *sampler_ask_symbols(void *context, const char *questions);
/* As symbolizer_options.set_object_rule. */
void sampler_set_object_rule(void *context, const struct object_rule_key *key,
			     const struct object_rule *rule);

/* Tells BPF who we are, and finds out how to walk page tables. 0, or -errno once logged. */
int sampler_set_up_walk(struct sampler *sampler);
