/* The HTML report's weight over time. With many snapshots, its periods grow longer, not more. */
#pragma once

#include <jansson.h>

#include "profile/query.h"

struct trend {
	const struct filter *filter;
	uint64_t step_seconds;
	struct table periods;
	struct query *pages, *types; /* by time, in steps */
};

void trend_init(struct trend *trend, const struct filter *filter, uint64_t step_seconds);
void trend_clear(struct trend *trend);
void trend_add(struct trend *trend, const struct profile *profile);
/* [[step, start, end, sampled], ...] in milliseconds; `step` is the time of the period's groups. */
json_t *trend_periods_json(const struct trend *trend);
/* Of `trend->types`, the groups of the `count` heaviest types. The caller destroys it. */
struct query *trend_of_heaviest_types(const struct trend *trend, size_t count);
