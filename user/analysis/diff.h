/* How shares and CPU time moved between two profiles, and which moves are more than noise. */
#pragma once

#include "analysis/diff_side.h"
#include "analysis/noise.h"

enum cpu_basis {
	CPU_UNMEASURED,
	CPU_PER_RUN,	/* each profile holds the same work, so its seconds are compared */
	CPU_PER_SECOND, /* they are windows of time, so the cores in use are */
};

struct diff_row {
	const struct query *query; /* with `index`, the group that has this row's keys */
	size_t index;
	struct totals old, new;
	double old_percent, new_percent;
	double noise_percent; /* the largest change, in points, that noise would explain */
	bool significant;     /* of the share */
	struct cpu_change cpu;
};

struct diff {
	const struct diff_side *old, *new;
	rename_list renames;
	struct query *renamed; /* the old rows, under the new names */
	enum cpu_basis basis;
	struct cpu_change cpu;
	/* Those whose share moved come first, then those whose CPU time did; the largest first. */
	VEC(struct diff_row) rows;
};

/*
 * The sides have the same keys and unit, and must outlive the result. `is_same_work` vouches for
 * profiles that are not known to be of whole commands.
 */
struct diff diff_compare(struct diff_side *old, struct diff_side *new, bool is_same_work);
void diff_clear(struct diff *diff);
