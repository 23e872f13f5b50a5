/* Cuts a series into stretches, each of which holds a level of its own. */
#pragma once

#include "util/vec.h"

/* Sums over some steps. Its level is `part` over `whole`. */
struct stretch {
	uint32_t first, last; /* the caller's numbers for those steps */
	uint32_t steps;	      /* that had a reading */
	uint64_t part, whole;
	double samples; /* of the whole; for cores, those that one busy core would give */
	double lost;	/* for cores, in samples */
};

typedef VEC(struct stretch) stretch_list;

struct levels {
	bool is_cores;	       /* else it is a share */
	double z;	       /* from noise_z() */
	stretch_list readings; /* one for each step that has a whole, oldest first */
	/* levels_find() sets these. */
	double swing, usual_samples; /* of one step */
	stretch_list stretches;
};

static inline double stretch_level(const struct stretch *stretch)
{
	return (double)stretch->part / (double)stretch->whole;
}

/* Adds `later` to `sum`, which may be zeroed. */
void stretch_add(struct stretch *sum, const struct stretch *later);
/* Neighbours among the stretches differ. A step on the way from one to the next is in neither. */
void levels_find(struct levels *levels);
/* By more than noise, and than the series swings from step to step. */
bool levels_differ(const struct levels *levels, const struct stretch *old,
		   const struct stretch *new);
/* Whether the series often moves as far as it does from this stretch to the next, and back. */
bool levels_is_habit(const struct levels *levels, const struct stretch *old);
void levels_clear(struct levels *levels);
