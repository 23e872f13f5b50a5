/* The parent's end of a worker: starts it on demand, holds it to its limits, and ends it. */
#pragma once

#include <pthread.h>
#include <sys/types.h>
#include <time.h>

#include "protocol/channel.h"
#include "util/cpu_budget.h"

/* CPU time, so a busy machine is not taken for a bad binary. Wall time catches a dead mount. */
struct worker_limits {
	uint64_t step_cpu_ns, step_wall_ns; /* between two results */
	uint64_t job_cpu_ns;
	unsigned int memory_percent; /* of what is free on the machine and in our cgroup */
};

/* For the workers that samples wait for. */
extern const struct worker_limits live_worker_limits;

/* Why a job failed. Only the last two tell anything about its file. */
enum worker_failure {
	FAILURE_NONE,
	FAILURE_NO_WORKER,
	FAILURE_DEADLINE,
	FAILURE_KILLED, /* or stopped, by someone else */
	FAILURE_STALLED,
	FAILURE_MEMORY,
	FAILURE_CPU_TIME,
	FAILURE_CRASH, /* or a reply that made no sense */
};

/* Set the first three, and zero the rest. It must not move afterwards. */
struct worker_link {
	struct worker_limits limits;
	struct cpu_budget *budget; /* the worker is paused while that allows no naming; or NULL */
	pthread_mutex_t lock;	   /* between a look at its usage and a change of worker */
	_Atomic uint64_t deadline_ns; /* unless 0, no job goes on after it. Any thread may set it */
	enum worker_failure failure;  /* of the last job, if that failed */
	uint64_t memory_bytes;	      /* that the latest worker may take */

	pid_t pid;	 /* 0 while there is none */
	uint64_t client; /* whose file it read last */
	int lifeline_fd, pause_fd;
	struct channel channel;
	clockid_t cpu_clock;
	uint64_t job_start_cpu_ns, step_start_cpu_ns, step_start_ns, checked_ns, memory_checked_ns;
	uint64_t charged_cpu_ns;
	uint64_t ended_cpu_ns; /* of the workers before this one */
	bool trouble_told;
};

/* Gets a worker ready, and starts the clocks of a job. 0, or -errno with `failure` set. */
int worker_link_begin_job(struct worker_link *link);
/* Restarts the clocks of a step. */
void worker_link_progress(struct worker_link *link);
/* If not, it sets `failure`. It may wait for the budget. */
bool worker_link_is_in_time(struct worker_link *link);
/* After an error in a job, this sets `failure` from the way that the worker ended. */
void worker_link_stop(struct worker_link *link);
/* Of all its workers so far. Any thread may call these. */
uint64_t worker_link_cpu_ns(struct worker_link *link);
/* That and the calling thread's: on a busy machine, most of a job's time is a wait for a core. */
uint64_t worker_link_job_cpu_ns(struct worker_link *link);
/* 0 while there is none. */
pid_t worker_link_pid(struct worker_link *link);
