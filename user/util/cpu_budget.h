/*
 * Holds our CPU time in any window under a limit, by making the work that can wait do so. Each kind
 * still gets a small share, so that it ends however much the rest takes. Naming that has waited for
 * half a window is behind, and then goes first. Any thread may call these, and a NULL budget allows
 * everything.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	CPU_BUDGET_READINGS = 64,
};

enum work {
	WORK_NAMING,
	WORK_LEARNING,	/* of recipes. It goes first, since a late one costs samples their addresses
			 */
	WORK_UNWINDING, /* of rules for stacks, which must not take the turns of recipes */
	WORK_RUNTIMES,	/* classes and methods; likewise */
	WORK_KINDS,
};

struct cpu_reading {
	uint64_t time_ns, used_ns;
};

/* Set the first five, and zero the rest. */
struct cpu_budget {
	uint64_t window_ns, allowed_ns;
	uint64_t (*used_ns)(void *context); /* since our start */
	void *context;
	pthread_mutex_t lock;

	struct cpu_reading latest, readings[CPU_BUDGET_READINGS];
	unsigned int reading_count;
	uint64_t first_window_end_ns, next_turn_ns[WORK_KINDS];
	_Atomic uint64_t waited_ns;	   /* when naming was last held back; or 0 */
	_Atomic uint64_t waiting_since_ns; /* with only short breaks until then */
	_Atomic bool is_lifted;
};

/* Ask now and then even with no work, or old use counts as recent. */
bool cpu_budget_allows(struct cpu_budget *budget, enum work work, uint64_t now);
/* That work has just gone on for so long. */
void cpu_budget_charge(struct cpu_budget *budget, enum work work, uint64_t now, uint64_t took_ns);
/* As cpu_budget_allows(), for naming that waits if it is refused. */
bool cpu_budget_allows_naming(struct cpu_budget *budget, uint64_t now);
/* Returns once naming is allowed. */
void cpu_budget_wait(struct cpu_budget *budget);
/* Work that cannot wait should then be done in the cheapest way. */
bool cpu_budget_is_behind(const struct cpu_budget *budget, uint64_t now);
