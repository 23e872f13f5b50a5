/*
 * Loads that miss at the same time. A timer's sample goes to the first of them, which then has the
 * share of all.
 */
#pragma once

#include "profile/filter.h"

struct overlaps {
	const struct filter *filter;
	struct names names;
	struct table parts;
};

struct overlap_part {
	const char *data;
	uint64_t weight;
};

/* The two heaviest data of one wave. The texts belong to its `struct overlaps`. */
struct overlap {
	const char *function;
	struct overlap_part parts[2];
};

void overlaps_init(struct overlaps *overlaps, const struct filter *filter);
void overlaps_deinit(struct overlaps *overlaps);
void overlaps_add(struct overlaps *overlaps, const struct profile *profile);
/* False if no two miss together. */
bool overlaps_find_heaviest(const struct overlaps *overlaps, struct overlap *heaviest);
