/* How much of the kernel's time huge pages in each mapping would spare. */
#include <math.h>

#include "analysis/gain.h"
#include "analysis/heat_pool.h"

/* A huge page still takes one fault, and one entry to copy and to tear down. */
#define SPARED_SHARE 0.9
/* Below this, a huge page for each first touch would mostly zero memory that stays unused. */
#define LEAST_SHARE_OF_PAGES 0.5
/* A page costs less to unmap than to fault in, so more page-table time has another cause. */
#define MOST_TEARDOWN_PER_FAULT 1.0

static bool is_own(const struct mapping_heat *heat)
{
	return !(heat->mapping.flags & (MAPPING_SHARED | MAPPING_FILE));
}

/* What a fork copies, and the child's exit tears down. */
static double forked_bytes(const struct mapping_heat *heat)
{
	const struct profile_mapping *mapping = &heat->mapping;

	return is_own(heat) ? fdim((double)mapping->resident_bytes, (double)mapping->huge_bytes)
			    : 0;
}

void heat_share_out_kernel_work(struct process_heat *process, const struct region_span *regions)
{
	const double *work = process->other.kernel;
	double base = regions_weight(regions[REGION_BASE_FAULTS]);
	double located = base + regions_weight(regions[REGION_OTHER_FAULTS]), all_forked_bytes = 0;

	if (process->run->unit != UNIT_CPU_TIME)
		return;
	/* Only the middle of a fault tells its address. The way in and out is taken to go alike. */
	double faults = located > 0 ? work[KERNEL_WORK_FAULT] : 0;
	double teardown = fmin(work[KERNEL_WORK_PAGE_TABLES], MOST_TEARDOWN_PER_FAULT * faults);
	double forking = process->process->forks == ANSWER_YES
				 ? work[KERNEL_WORK_PAGE_TABLES] - teardown
				 : 0;

	vec_each(mapping, &process->mappings)
		all_forked_bytes += forked_bytes(mapping);
	vec_each(mapping, &process->mappings) {
		double cost = 0;

		if (mapping->base_faults.count &&
		    (!is_own(mapping) ||
		     share_of_pages_used(mapping, mapping->base_faults) >= LEAST_SHARE_OF_PAGES))
			cost = (faults + teardown) * regions_weight(mapping->base_faults) /
			       fmax(located, 1);
		cost += forking * forked_bytes(mapping) / fmax(all_forked_bytes, 1);
		mapping->costs.kernel = SPARED_SHARE * cost;
	}
}
