/* Steps of heat_init(). */
#pragma once

#include "analysis/heat.h"

/* `mapping` is NULL for an access that is not known to be in the process's own memory. */
void heat_add_row(struct process_heat *process, struct mapping_heat *mapping,
		  const struct profile *profile, const struct profile_row *row);
void access_costs_add(struct access_costs *sum, const struct access_costs *more, double factor);
/* Adds the samples and costs. */
void mapping_heat_add(struct mapping_heat *sum, const struct mapping_heat *more);
/* Sorts them by process, kind and address, and adds up the like ones. How many are left. */
size_t regions_pool(struct profile_region *regions, size_t count);
/* Evens out the samples and costs of mappings that may once have been one, by their regions. */
void heat_pool_pieces(const struct profile *profile, struct process_heat *process);
/* Sets each mapping's `costs.kernel`. `regions` are all of the process's, by kind. */
void heat_share_out_kernel_work(struct process_heat *process, const struct region_span *regions);
/* Finds the objects, and gives each mapping of one the heat of all. Processes must not move now. */
void heat_pool_objects(struct heat *heat);
