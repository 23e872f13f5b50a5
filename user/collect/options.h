/* What a live run is asked to sample, and how. */
#pragma once

#include "records.h"
#include "source/events.h"
#include "util/cpu_budget.h"

/* What to sample. Pids and names add to each other; a cgroup and CPUs narrow them. */
struct targets {
	VEC(uint32_t) pids;
	VEC(const char *) comms;
	uint32_t command_pid; /* a child of ours, sampled from its exec on */
	bool no_children;
	const char *cgroup;
	struct cpu_set cpus; /* empty for all */
};

struct collector_options {
	struct targets targets;
	struct source_request source;
	uint32_t map_entries;	    /* 0: sized from the machine and the rate */
	uint64_t drain_interval_ns; /* 0: a second, or more at a low rate */
	struct cpu_budget
		*budget; /* or NULL. The collector sets its `used_ns`, and a limit if it has none */
	uint64_t patience_ns;	 /* how long binaries with few samples may wait for that */
	bool runs_long;		 /* it will be cut many times */
	bool takes_fed_accesses; /* loads feed_access, by which tests stand in for a PMU */
	const char *host;	 /* NULL: as uname gives it */
	const char *const *debug_dirs;
	size_t debug_dir_count;
	bool debuginfod;
	/* If set, is given each sample, with its id in the current tally. */
	void (*on_sample)(void *context, const struct sample *sample, uint32_t tally_id);
	void *context;
};
