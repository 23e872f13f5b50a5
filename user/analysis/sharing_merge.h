/*
 * A merge in bounded memory, for sharing_find(). When it grows large, it keeps only the cache lines
 * that a census chooses, and says what it has left out. Every sample stays in the rows, so totals
 * and shares are exact. A single profile keeps all its lines.
 */
#pragma once

#include "profile/census.h"
#include "profile/filter.h"

#define SHARING_PARTS (PART_ROWS | PART_FRAMES | PART_OFFSETS | PART_LINES)

struct sharing_merge {
	struct profile *profile;
	struct dropped dropped; /* of the line accesses; set by sharing_merge_finish() */
	const struct filter *filter;
	struct census census;
	size_t record_limit;
	bool was_reduced;
};

/* `filter` may be NULL. */
void sharing_merge_init(struct sharing_merge *merge, const struct filter *filter);
void sharing_merge_clear(struct sharing_merge *merge);
/* `state` is a struct sharing_merge, so that this can visit inputs. */
void sharing_merge_add(void *state, const struct profile *profile);
/* Call it once, after the last profile. */
void sharing_merge_finish(struct sharing_merge *merge);
