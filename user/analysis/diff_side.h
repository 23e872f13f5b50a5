/* One of the two sides that `diff` compares, added up one profile at a time. */
#pragma once

#include "analysis/renames.h"

struct diff_side {
	struct query *rows;
	struct binary_names names; /* zeroed if no key of the rows holds one */
	size_t profiles, whole_commands;
	double weight_squares; /* summed over the profiles */
};

/* `filter` must outlive it. */
void diff_side_init(struct diff_side *side, struct key_list keys, const struct filter *filter);
void diff_side_clear(struct diff_side *side);
/* enum profile_part: what it needs loaded. */
unsigned int diff_side_parts(const struct diff_side *side);
void diff_side_add(struct diff_side *side, const struct profile *profile);
