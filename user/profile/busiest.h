/*
 * A merge in bounded memory, for advice that concerns whole processes. When it grows large, the
 * processes with the least weight are dropped. A single profile keeps them all. Rows lose their
 * types and lines, as profile_merge_processes() says.
 */
#pragma once

#include "profile/filter.h"

struct busiest {
	struct profile *profile;
	unsigned int parts;
	const struct filter *filter;
	size_t record_limit;
};

/* Of `filter`, which may be NULL, only the conditions on who apply. */
void busiest_init(struct busiest *busiest, unsigned int parts, const struct filter *filter);
void busiest_clear(struct busiest *busiest);
void busiest_add(struct busiest *busiest, const struct profile *profile);
