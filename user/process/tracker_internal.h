/* What the tracker's parts share: tracker.c has lifetimes, and tracker_maps.c reads /proc. */
#pragma once

#include "process/allowance.h"
#include "process/tracker.h"

/* /proc is asked the same again no sooner than this. */
#define REREAD_NS (500 * NS_PER_MS)
#define REREAD_NS_PER_AREA 100000ULL

enum {
	ANCESTOR_LIMIT = 16,
};

struct pid_entry {
	uint64_t pid;

	struct process *latest;
};

struct known_cgroup {
	uint64_t id;

	char *path;
	bool confirmed; /* the cgroup at that path has this id */
	bool refuted;	/* it has another */
};

/* The path of the processes that have these `process_facts.cgroups`. */
struct known_membership {
	uint64_t cgroups;

	char *path;
	bool confirmed; /* else one process said so, which may have moved since its sample */
};

struct ending {
	uint32_t pid;
	uint64_t time_ns;
};

struct tracker {
	bool live;
	bool distrusted;
	bool asks_singly; /* it has a limit, and the kernel can tell of one mapping */
	unsigned int prunings;
	uint64_t last_id;
	uint64_t data_gap_ns, code_gap_ns; /* announcements were last lost then */
	uint64_t shared_memory;		   /* the device of memfds and of shared anonymous memory */
	struct process *last_mapper;	   /* mappings come in runs */
	size_t logged_bytes;
	struct allowance reading;
	struct survey_history *surveys;
	VEC(struct ending) endings; /* of processes that were never sampled, oldest first */
	struct table pids, cgroups, memberships;
	struct file_cache files;
	struct code_file *kernel, *vdso;
	process_visitor *forgot;
	void *forgot_context;
};

/* NULL if we know of none. */
struct process *tracker_find(const struct tracker *tracker, uint32_t pid, uint64_t time_ns);
/* As tracker_process(), without a look at /proc. */
struct process *tracker_use(struct tracker *tracker, uint32_t pid, uint64_t time_ns);
void tracker_identify(struct process *process);
/* Adds a mapping, and opens its file if it holds code. */
void tracker_add_area(struct tracker *tracker, struct process *process, const struct area *area);
/* Does so for all that were only logged, and from now on for each as it comes. */
void tracker_apply_log(struct tracker *tracker, struct process *process);
/* The file that an area maps, with a reference for the caller. */
struct code_file *tracker_open_file(struct tracker *tracker, const struct process *process,
				    const struct area *area);

/* False if it is too soon, or too dear. */
bool tracker_read_maps(struct tracker *tracker, struct process *process);
/* Brings its mappings up to date, as far as that is due. */
void tracker_complete(struct tracker *tracker, struct process *process);
/* Among its own mappings, after that. */
const struct area *tracker_find_area(struct tracker *tracker, struct process *process,
				     uint64_t address, uint64_t time_ns);
/* Asks for the mappings of code alone. */
void tracker_find_code(struct tracker *tracker, struct process *process);

/* Settles, once, which file the code of one of its areas is from. It runs at `ip`. */
void tracker_examine_code(struct tracker *tracker, const struct process *process,
			  const struct area *area, uint64_t ip);

void tracker_learn_cgroup(struct tracker *tracker, struct process *process,
			  const struct first_sight *sight);

/* How long a reading of its mappings stands for the present. */
static inline uint64_t process_reread_ns(const struct process *process)
{
	return REREAD_NS + process->areas_read * REREAD_NS_PER_AREA;
}

/* No exec or later process has taken its place. */
static inline bool process_runs(const struct process *process)
{
	return process->until_ns == UINT64_MAX;
}

/* Nor is it known to have exited. */
static inline bool process_may_run(const struct process *process)
{
	return process_runs(process) && !(process->leader_exit_ns && process->is_single);
}
