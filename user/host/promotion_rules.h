/* Which regions may be collapsed. The plan and the last look before each collapse share these. */
#pragma once

#include "host/promotion.h"
#include "process/residency.h"

enum skip_reason promotion_judge_pages(const struct page_extent *extent);
/* Fills in `added_bytes`, and gives the pages. False if the process has ended or exec'd. */
bool promotion_measure(const struct promotion_target *target, struct promotion_region *region,
		       struct page_extent *pages);
/* What the collapse adds to the target's cgroups, and at most to the machine. */
uint64_t promotion_charge(const struct promotion_target *target,
			  const struct promotion_region *region);
/* `limits` are those of memory_limits(), with the room that is left by now. */
enum skip_reason promotion_judge_cost(const struct promotion_target *target,
				      const struct promotion_region *region,
				      const cgroup_limit_list *limits);
