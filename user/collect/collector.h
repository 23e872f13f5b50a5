/* A live run: loads the BPF programs, opens the events, and gathers their counts. */
#pragma once

#include "source/events.h"
#include "tally/tally.h"

/* What to sample. Pids and names add to each other; a cgroup and CPUs narrow them. */
struct targets {
	VEC(uint32_t) pids;
	VEC(const char *) comms;
	uint32_t command_pid; /* a child of ours, sampled from its exec on */
	const char *cgroup;
	struct cpu_set cpus; /* empty for all */
};

struct collector_options {
	struct targets targets;
	struct source_request source;
	uint32_t map_entries;	    /* 0: sized from the machine and the rate */
	uint64_t drain_interval_ns; /* 0: a second, or more at a low rate */
	bool runs_long;		    /* it will be cut many times */
	bool takes_fed_accesses;    /* loads feed_access, by which tests stand in for a PMU */
	const char *host;	    /* NULL: as uname gives it */
	const char *const *debug_dirs;
	size_t debug_dir_count;
	/* If set, is given each sample, with its id in the current tally. */
	void (*on_sample)(void *context, const struct sample *sample, uint32_t tally_id);
	void *context;
};

struct collector;

/* Starts sampling, or says why it cannot. `options` must outlive the collector. */
int collector_start(const struct collector_options *options, struct collector **result);
void collector_destroy(struct collector *collector);

/* Call collector_service() when this is readable, or after collector_timeout_ms(). */
int collector_fd(const struct collector *collector);
int collector_timeout_ms(const struct collector *collector);
int collector_service(struct collector *collector);

/* Samples gathered since the last cut. */
uint64_t collector_samples(const struct collector *collector);
/* Whether all that --pid named has exited, later children too. */
bool collector_targets_gone(struct collector *collector);

/* Ends sampling. A last cut follows. */
void collector_stop(struct collector *collector);
/* Ends an interval and begins the next, with no gap. The caller names and destroys the tally. */
int collector_cut(struct collector *collector, struct tally **result);

/* Adds the CPU time that we and the workers used since the last call. A cut does so itself. */
void collector_add_own_cost(struct collector *collector, struct profile_run *run);

/* For naming tallies, which one other thread may do while this one goes on collecting. */
struct symbolizer *collector_symbolizer(struct collector *collector);
