/* The live processes that a piece of advice is about, and where its memory lies in them now. */
#pragma once

#include "analysis/advice.h"
#include "process/procfs.h"

struct identity {
	uint32_t pid;
	uint64_t start_ticks;
	const char *comm; /* NULL where any will do */
};

typedef VEC(struct identity) identity_list;

bool identity_matches(const struct identity *identity, const char *comm, uint64_t start_ticks);
/*
 * Those to act through, best first; they may have ended. A `pid` other than 0 comes first for a
 * memory object, and alone for its own memory. The caller frees the list.
 */
identity_list advice_candidates(const struct heat *heat, const struct advice *advice, uint32_t pid);

/* Whether the process was sampled as a user of that memory, or maps it now. */
bool advice_concerns(const struct advice_report *report, const struct advice *advice, uint32_t pid);
/* Appends the pids of its users that run now, and for a memory object those of their founders. */
void advice_add_live_pids(const struct advice_report *report, const struct advice *advice,
			  pid_list *pids);

struct live_range {
	uint64_t start, end;
	uint64_t distance; /* from the addresses of the advice */
};

/* The whole regions of an advised range that lie in a live mapping. False if there are none. */
bool live_range_in(const struct area *now, const struct profile *profile,
		   const struct advice *advice, const struct advice_range *range,
		   struct live_range *part);
