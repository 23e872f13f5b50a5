/* Steps of heat_init(). */
#pragma once

#include "analysis/heat.h"

/* Adds the samples and costs. */
void mapping_heat_add(struct mapping_heat *sum, const struct mapping_heat *more);
/* Evens out the samples and costs of mappings that may once have been one, by their regions. */
void heat_pool_pieces(const struct profile *profile, struct process_heat *process);
