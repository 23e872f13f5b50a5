/*
 * The gain of a promotion, measured on the live process. Planned regions are paired, and one of
 * each pair, drawn at random, is collapsed. Its partner is the control, so a change in the load or
 * in the machine's speed cancels out. docs/promote.md has the method and its bias.
 */
#pragma once

#include "analysis/promotion.h"

enum {
	TRIAL_LEAST_PAIRS = 4,
	TRIAL_LEAST_SAMPLES = 200, /* in the planned regions, in each phase */
};

enum trial_phase {
	PHASE_BEFORE,
	PHASE_AFTER,
	PHASES,
};

struct trial_pair {
	double treated[PHASES], control[PHASES]; /* samples */
};

struct trial_estimate {
	double ratio;		/* of a region's time on a huge page to that on base pages */
	double gain, low, high; /* shares of CPU time: 95% limits, widened by the method's bias */
	bool is_clear;
};

/*
 * It takes TRIAL_LEAST_PAIRS. `share` of the time went to the pairs beforehand, and
 * `overlapping` of that to misses which do not wait for each other.
 */
struct trial_estimate trial_estimate_of(const struct trial_pair *pairs, size_t count, double share,
					double overlapping);

enum trial_outcome {
	TRIAL_PLANNED,
	TRIAL_MEASURED,
	TRIAL_TOO_FEW_REGIONS,
	TRIAL_TOO_FEW_SAMPLES,
	TRIAL_TOO_FEW_COLLAPSED,
	TRIAL_LOST_LINKS,
	TRIAL_INTERRUPTED,
};

struct trial_region {
	struct region_place place;

	struct promotion_region *planned;
	const struct promotion_target *target;
	double samples[PHASES];
	double stand_ins[PHASES]; /* of those, the ones that only led here */
	bool was_huge; /* by the first phase's samples: the plan sees only one user's pages */
};

/* A sample of a pointer chase. Its address is that of the next node, and says nothing of the wait.
 */
struct chase_sample {
	uint64_t address, link;
	uint32_t process; /* in the phase's profile */
};

typedef VEC(struct chase_sample) chase_sample_list;

enum {
	TRIAL_MOST_HOLDERS = 4
};

/* A pointer or an index that a chase had just loaded. It waited for a region that holds it. */
struct trial_link {
	uint64_t value, pid; /* the pid is 0 in shared memory */

	uint32_t samples[PHASES];
	uint32_t holders[TRIAL_MOST_HOLDERS]; /* ids of regions */
	uint64_t holder_count;		      /* may be more */
};

/* It borrows from the promotion. */
struct trial {
	struct table regions; /* of struct trial_region, in the plan's order: 1 and 2 are a pair */
	struct table links;
	uint64_t phase_ns;
	uint64_t samples[PHASES], region_samples[PHASES]; /* all; those in the planned regions */
	size_t pairs;		/* that have samples and, once it is applied, a collapsed region */
	uint64_t treated_bytes; /* as planned */
	uint64_t huge_bytes;	/* planned, and then found to be huge already */
	double share;		/* of the time beforehand, in the pairs that were compared */
	double overlapping;
	enum trial_outcome outcome;
	struct trial_estimate estimate; /* with TRIAL_MEASURED */
};

/* Draws the controls, and marks them in the promotion. */
void trial_init(struct trial *trial, struct promotion *promotion, uint64_t phase_ns, uint64_t seed);
void trial_deinit(struct trial *trial);
/* Takes a phase's samples. The outcome stays TRIAL_PLANNED if the trial can go on. */
void trial_add_phase(struct trial *trial, enum trial_phase phase, const struct profile *profile,
		     const chase_sample_list *chases);
/* Whether so much time went to chases that the holders of their links must be found. */
bool trial_needs_holders(const struct trial *trial);
/* After both phases, and after those were found. */
void trial_conclude(struct trial *trial);
