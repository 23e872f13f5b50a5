#include "host/promotion_rules.h"

#include <sys/param.h>

/* Memory is added only while a tenth of each limit stays free, within these bounds. */
#define HEADROOM_DIVISOR 10
#define LEAST_HEADROOM_BYTES (16ULL << 20)
#define MOST_HEADROOM_BYTES (4ULL << 30)

enum skip_reason promotion_judge_pages(const struct page_extent *extent)
{
	switch (page_state_of(extent->end - extent->start, extent->resident_bytes,
			      extent->huge_bytes, extent->cow_bytes)) {
	case PAGES_ABSENT:
		return SKIP_UNMAPPED;
	case PAGES_HUGE:
		return SKIP_ALREADY_HUGE;
	case PAGES_COW:
		return SKIP_COPY_ON_WRITE;
	case PAGES_SPARSE:
		return SKIP_SPARSE;
	default:
		return SKIP_NONE;
	}
}

bool promotion_measure(const struct promotion_target *target, struct promotion_region *region,
		       struct page_extent *pages)
{
	uint64_t bytes = target->process->run->pmd_page_bytes;

	*pages = (struct page_extent){ .start = region->start, .end = region->start + bytes };
	if (!residency_count(target->pagemap_fd, region->file_backed, pages))
		return false;
	region->added_bytes = bytes - (pages->resident_bytes - pages->cow_bytes);
	return true;
}

/* The huge page is charged to the target, and a file's old pages may be another cgroup's. */
uint64_t promotion_charge(const struct promotion_target *target,
			  const struct promotion_region *region)
{
	return region->file_backed ? target->process->run->pmd_page_bytes : region->added_bytes;
}

static uint64_t headroom_of(const struct cgroup_limit *limit)
{
	return MIN(MAX(limit->limit_bytes / HEADROOM_DIVISOR, LEAST_HEADROOM_BYTES),
		   MOST_HEADROOM_BYTES);
}

enum skip_reason promotion_judge_cost(const struct promotion_target *target,
				      const struct promotion_region *region,
				      const cgroup_limit_list *limits)
{
	bool charges = promotion_charge(target, region);

	if (target->added_bytes + region->added_bytes >
	    target->before.proportional_bytes / GROWTH_DIVISOR)
		return SKIP_OVER_GROWTH;
	/* Even a collapse that adds nothing holds the huge page and the old ones for a moment. */
	vec_each(limit, limits)
		if (limit->room_bytes <
		    target->process->run->pmd_page_bytes +
			    (charges ? headroom_of(limit) : LEAST_HEADROOM_BYTES))
			return SKIP_NO_HEADROOM;
	return charges && target->cgroup.hides_limits ? SKIP_UNKNOWN_HEADROOM : SKIP_NONE;
}
