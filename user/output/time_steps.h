/* The steps of time of the HTML page. Each input lies in one; with many, steps grow longer. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

struct time_steps {
	uint64_t step_ms;
	struct names hosts;
	struct table steps; /* one for each time and host */
	struct table times;
};

void time_steps_init(struct time_steps *all);
void time_steps_clear(struct time_steps *all);
/* The id of the profile's step. */
uint32_t time_steps_add(struct time_steps *all, const struct profile *profile);
/*
 * Lengthens the steps until there are at most so many times, and until several hosts share them.
 * Gives the new id for each old one, for the caller to free.
 */
uint32_t *time_steps_coarsen(struct time_steps *all, size_t most_times);
/* Its id in `hosts`. */
name_id time_steps_host(const struct time_steps *all, uint32_t step);
/* An array, in the order of the ids. Times are in Unix milliseconds. */
json_t *time_steps_json(const struct time_steps *all);
