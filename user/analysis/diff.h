/* How shares moved between two profiles, and which moves are more than noise. */
#pragma once

#include "profile/query.h"

struct diff_row {
	const struct query *query; /* with `index`, the group that has this row's keys */
	size_t index;
	uint64_t old_samples, new_samples;
	double old_percent, new_percent;
	double noise_percent; /* the largest change, in points, that noise would explain */
	bool significant;
};

typedef VEC(struct diff_row) diff_row_list;

/* The queries are sorted and have the same keys. Significant rows come first, largest first. */
void diff_queries(const struct query *old, const struct query *new, diff_row_list *rows);
