/*
 * How much of each mapping of some processes is resident, huge and copy-on-write. The kernel walks
 * all their page tables for it, which can take seconds, so a survey shares nothing with its maker
 * but a history, and any thread may run it.
 */
#pragma once

#include "process/procfs.h"
#include "process/residency.h"

struct surveyed_process {
	uint32_t pid;
	uint32_t tag;	      /* the caller's */
	uint64_t id;	      /* as in struct process */
	uint64_t start_ticks; /* a later process with this pid is passed over; 0 if unknown */
	/* Unless 0, its mappings are read only if it has grown or shrunk much since. */
	uint64_t known_resident_bytes;
	bool can_wait;	      /* then only if it has doubled */
	uint32_t founder_pid; /* unless 0, the page tables of that one's family are measured */

	uint32_t thread;      /* under which /proc shows its memory */
	uint8_t thp_disabled; /* enum answer */
	uint32_t threads;
	uint64_t family_page_table_bytes, turn_ns;
	VEC(struct proc_mapping) mappings; /* in address order; none if they were not read */
	page_extent_list extents;	   /* of the large mappings */
	uint64_t unlisted_resident_bytes;  /* in small mappings, beyond the first thousands */
	uint64_t unix_ns;
	bool is_recalled; /* from an earlier survey */
};

/*
 * Holds a series of surveys to a share of a core, in proportion to `scale`. What was dear to
 * measure is recalled for a while, unless there is a sign of change. One survey at a time may use
 * it.
 */
struct survey_history;

struct survey_history *survey_history_create(unsigned int scale);
void survey_history_destroy(struct survey_history *history);

struct survey {
	uint64_t region_bytes;
	struct survey_history *history;		/* or NULL */
	VEC(struct surveyed_process) processes; /* the time for extents goes to the first */
};

void survey_run(struct survey *survey);
/* After that, for recalled figures that proved wrong: it gets new ones, or none. */
void survey_again(struct survey *survey, struct surveyed_process *process);
void survey_clear(struct survey *survey);
