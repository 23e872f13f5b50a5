/* What the tracker's two halves share: lifetimes in tracker.c, look-ups in tracker_lookup.c. */
#pragma once

#include "process/tracker.h"

struct pid_entry {
	uint64_t pid;

	struct process *latest;
};

struct known_cgroup {
	uint64_t id;

	char *path;
	bool confirmed; /* the cgroup at that path has this id */
};

struct tracker {
	bool live;
	bool distrusted;
	uint64_t last_id;
	struct table pids, cgroups;
	struct file_cache files;
	struct code_file *kernel, *vdso;
	process_visitor *forgot;
	void *forgot_context;
};

/* Adds a mapping, and opens its file if it holds code. */
void tracker_add_area(struct tracker *tracker, struct process *process, const struct area *area);

static inline bool process_runs(const struct process *process)
{
	return process->until_ns == UINT64_MAX;
}
