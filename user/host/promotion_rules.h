/* Which regions may be collapsed. The plan and the last look before each collapse share these. */
#pragma once

#include "host/promotion.h"
#include "process/residency.h"

/* Why the kernel would refuse any part of the mapping, if it would. */
enum skip_reason promotion_judge_mapping(const struct promotion_target *target,
					 const struct live_mapping *mapping);
enum skip_reason promotion_judge_pages(const struct live_mapping *mapping,
				       const struct page_extent *extent);
/* Fills in what it adds, and gives the pages. False if the process has ended or exec'd. */
bool promotion_measure(const struct promotion_target *target, struct promotion_region *region,
		       struct page_extent *pages);
/* Counts what a measured region adds, once it is planned or collapsed. */
void promotion_count(struct promotion_target *target, const struct promotion_region *region);
/* What the collapse adds to the target's cgroups, and at most to the machine. */
uint64_t promotion_charge(const struct promotion_target *target,
			  const struct promotion_region *region);
/* `limits` are those of memory_limits(), with the room that is left by now. A shortage is noted in
 * `target`. */
enum skip_reason promotion_judge_cost(struct promotion_target *target,
				      const struct promotion_region *region,
				      const cgroup_limit_list *limits);
