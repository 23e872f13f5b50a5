/*
 * Processes that began and ended between two readings of the rings, and left no sample and no
 * child. Nothing will ask about them, so a storm of them need not reach the tracker.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "records.h"

enum {
	PASSER_SLOTS = 1024
};

struct passer {
	uint32_t pid, round;
	uint64_t fork_ns, exit_ns;
	bool has_execed, is_needed;
};

struct passers {
	const struct process_slot *sampled; /* BPF's; with NULL, none is passed over */
	uint32_t round;
	struct passer slots[PASSER_SLOTS];
};

/* Then tell it of one reading's forks, execs and exits, in any order. */
void passers_begin(struct passers *passers);
/* A new thread is a fork with pid == parent_pid. */
void passers_fork(struct passers *passers, uint32_t pid, uint32_t parent_pid, uint64_t time_ns);
void passers_exec(struct passers *passers, uint32_t pid);
void passers_exit(struct passers *passers, uint32_t pid, uint64_t time_ns);

/* NULL unless it is one. */
static inline const struct passer *passers_find(const struct passers *passers, uint32_t pid)
{
	const struct passer *passer = &passers->slots[pid % PASSER_SLOTS];

	return passer->pid == pid && passer->round == passers->round && !passer->is_needed &&
			       passer->fork_ns && passer->exit_ns > passer->fork_ns
		       ? passer
		       : NULL;
}
