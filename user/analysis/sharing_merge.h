/*
 * A merge in bounded memory, for sharing_find(). When it grows large, it keeps only the cache lines
 * that a census chooses, and says what it has left out. Every sample stays in the rows, so totals
 * and shares are exact. A single profile keeps all its lines.
 */
#pragma once

#include "profile/census.h"

#define SHARING_PARTS                                                                              \
	(PART_ROWS | PART_FRAMES | PART_STACKS | PART_OFFSETS | PART_MEMBERS | PART_LINES)

/* `state` is a struct bounded_merge, so that this can visit inputs. */
void sharing_merge_add(void *state, const struct profile *profile);
/* Call it once, after the last profile. */
void sharing_merge_finish(struct bounded_merge *merge);
