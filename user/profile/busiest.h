/*
 * A merge in bounded memory, for advice that concerns whole processes. When it grows large, it
 * keeps only the processes that a census chooses, and says what it has left out. A single profile
 * keeps them all. Rows lose their types and lines, as profile_merge_processes() says.
 */
#pragma once

#include "profile/census.h"
#include "profile/filter.h"

#define BUSIEST_PARTS (PART_ROWS | PART_REGIONS)

struct busiest {
	struct profile *profile;
	struct dropped dropped; /* set by busiest_finish() */
	const struct filter *filter;
	struct census census;
	size_t record_limit;
	bool was_reduced;
};

/* Of `filter`, which may be NULL, only the conditions on who apply. */
void busiest_init(struct busiest *busiest, const struct filter *filter);
void busiest_clear(struct busiest *busiest);
/* `state` is a struct busiest, so that this can visit inputs. */
void busiest_add(void *state, const struct profile *profile);
/* Call it once, after the last profile. */
void busiest_finish(struct busiest *busiest);
