/*
 * A merge in bounded memory, for advice that concerns whole processes. When it grows large, it
 * keeps only the processes that a census chooses, and says what it has left out. A single profile
 * keeps them all. Rows lose their types and lines, as profile_merge_processes() says.
 */
#pragma once

#include "profile/census.h"

#define BUSIEST_PARTS (PART_ROWS | PART_REGIONS)

/*
 * `state` is a struct bounded_merge, so that this can visit inputs.
 * Of its filter, only the conditions on who apply.
 */
void busiest_add(void *state, const struct profile *profile);
/* Call it once, after the last profile. */
void busiest_finish(struct bounded_merge *busiest);
