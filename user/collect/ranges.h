/* The mappings that took the most samples in one drain, for which BPF then needs one entry each. */
#pragma once

#include "collect/sampler.h"
#include "process/tracker.h"

struct table range_heat_create(void);
void range_heat_add(struct table *heat, struct tracker *tracker, const struct count_key *key,
		    const struct count_value *value);
/* Hands them to BPF, and empties `heat`. */
void range_heat_publish(struct table *heat, struct sampler *sampler);
