/*
 * Keeps the tracker told of processes. Where the targets are known ahead, events follow their
 * threads, and other processes cost nothing. Otherwise each CPU announces all that it runs, to two
 * rings, so that a flood of data mappings does not cost any process the names of its code.
 */
#pragma once

#include "collect/announcements.h"
#include "process/allowance.h"

enum {
	LARGEST_CODE_RING_BYTES = 256 << 10,
};

struct followed_cpu {
	struct announcement_ring code;
	struct announcement_ring data; /* closed while threads are followed */
};

enum reading {
	READS_ALL,
	READS_CODE,
	READS_NOTHING,
};

struct following {
	VEC(uint32_t) first_pids;	    /* if all targets are these or their descendants */
	const struct process_slot *sampled; /* BPF's */
	struct announcements announcements;

	unsigned int cpu_count; /* the possible ones */
	struct followed_cpu *cpus;
	int epoll_fd;
	bool is_wide; /* it listens to the whole machine */
	/* When this is spent, rings are left to overflow, and the kernel counts what they lose. */
	struct allowance allowance;
	enum reading reading;
	uint64_t shed_ns, discarded_ns;
};

void following_init(struct following *following, unsigned int cpu_count, int epoll_fd);
/* After the CPUs are closed. Also for a zeroed one. */
void following_deinit(struct following *following);
/* 0 or -errno. Close it either way. */
int following_open_cpu(struct following *following, unsigned int number);
void following_close_cpu(struct following *following, unsigned int number);
/* Once the CPUs are open, and the first members are set. 0, or -errno once logged. */
int following_start(struct following *following);
/* Holds it and the tracker to a share of a core, in proportion to the rate of samples. */
void following_limit(struct following *following, struct tracker *tracker, uint64_t frequency_hz);

/* Brings the tracker up to now. */
void following_announce(struct following *following, struct tracker *tracker);
/* Tells the tracker of a process's first sample. */
void following_meet(struct following *following, struct tracker *tracker,
		    const struct first_sight *sight);
/* Something went unannounced. From now on it listens to the whole machine. */
void following_widen(struct following *following, struct tracker *tracker);
