#include "host/promotion_rules.h"

#include <sys/param.h>

#include "process/segment.h"

/* Memory is added only while a tenth of each limit stays free, within these bounds. */
#define HEADROOM_DIVISOR 10
#define LEAST_HEADROOM_BYTES (16ULL << 20)
#define MOST_HEADROOM_BYTES (4ULL << 30)

enum skip_reason promotion_judge_mapping(const struct promotion_target *target,
					 const struct live_mapping *mapping)
{
	if (target->thp_disabled)
		return SKIP_THP_DISABLED;
	if (mapping->seen.advised_not_huge)
		return SKIP_MADV_NOHUGEPAGE;
	if (proc_mapping_is_misaligned(&mapping->seen, target->region_bytes))
		return SKIP_MISALIGNED;
	return SKIP_NONE;
}

enum skip_reason promotion_judge_pages(const struct live_mapping *mapping,
				       const struct page_extent *extent)
{
	uint64_t lazy_free_bytes =
		lazy_free_share(mapping->seen.lazy_free_bytes, mapping->seen.resident_bytes,
				extent->resident_bytes);

	switch (page_state_of(extent->end - extent->start, extent->resident_bytes,
			      extent->huge_bytes, extent->cow_bytes, lazy_free_bytes)) {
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
	uint64_t bytes = target->region_bytes;
	const struct live_mapping *mapping = region->mapping;

	*pages = (struct page_extent){ .start = region->start, .end = region->start + bytes };
	if (!residency_count(target->pagemap_fd, mapping->seen.file_backed, pages))
		return false;
	if (mapping->segment_fd > 0 && pages->resident_bytes < bytes)
		pages->resident_bytes = segment_resident_bytes(
			mapping->segment_fd, region_place_of(target, region).offset, bytes);
	uint64_t own_bytes = pages->resident_bytes - pages->cow_bytes;

	region->lazy_free_bytes =
		MIN(mapping->seen.lazy_free_bytes - mapping->lazy_free_counted_bytes, own_bytes);
	region->added_bytes = bytes - own_bytes + region->lazy_free_bytes;
	return true;
}

static uint64_t wanted_bytes_of(const struct promotion_target *target)
{
	const struct process_memory *before = &target->before;

	return before->proportional_bytes -
	       MIN(before->lazy_free_bytes, before->proportional_bytes);
}

/* Each of a segment's many users has only a small share of it. */
static bool has_own_allowance(const struct promotion_target *target,
			      const struct promotion_region *region)
{
	return region->mapping->segment_bytes > wanted_bytes_of(target);
}

static bool grows_too_much(const struct promotion_target *target,
			   const struct promotion_region *region)
{
	bool is_apart = has_own_allowance(target, region);
	uint64_t whole_bytes = is_apart ? region->mapping->segment_bytes : wanted_bytes_of(target);
	uint64_t added_bytes = is_apart ? target->segment_added_bytes
					: target->added_bytes - target->segment_added_bytes;

	return region->added_bytes &&
	       added_bytes + region->added_bytes > whole_bytes / GROWTH_DIVISOR;
}

void promotion_count(struct promotion_target *target, const struct promotion_region *region)
{
	target->added_bytes += region->added_bytes;
	if (has_own_allowance(target, region))
		target->segment_added_bytes += region->added_bytes;
	target->lazy_free_bytes += region->lazy_free_bytes;
	region->mapping->lazy_free_counted_bytes += region->lazy_free_bytes;
}

/* The huge page is charged to the target, and a file's old pages may be another cgroup's. */
uint64_t promotion_charge(const struct promotion_target *target,
			  const struct promotion_region *region)
{
	return region->mapping->seen.file_backed ? target->region_bytes : region->added_bytes;
}

static uint64_t headroom_of(const struct cgroup_limit *limit)
{
	return MIN(MAX(limit->limit_bytes / HEADROOM_DIVISOR, LEAST_HEADROOM_BYTES),
		   MOST_HEADROOM_BYTES);
}

enum skip_reason promotion_judge_cost(struct promotion_target *target,
				      const struct promotion_region *region,
				      const cgroup_limit_list *limits)
{
	/* The kernel counts MADV_FREE pages as room, and any region of their mapping may use them
	 * up. */
	bool charges = promotion_charge(target, region) || region->mapping->seen.lazy_free_bytes;

	if (grows_too_much(target, region))
		return SKIP_OVER_GROWTH;
	/* Even a collapse that adds nothing holds the huge page and the old ones for a moment. */
	vec_each(limit, limits) {
		uint64_t needed_bytes = target->region_bytes +
					(charges ? headroom_of(limit) : LEAST_HEADROOM_BYTES);

		if (limit->room_bytes >= needed_bytes)
			continue;
		if (!target->shortage.needed_bytes)
			target->shortage = (struct shortage){ *limit, needed_bytes };
		return SKIP_NO_HEADROOM;
	}
	return charges && target->cgroup.hides_limits ? SKIP_UNKNOWN_HEADROOM : SKIP_NONE;
}
