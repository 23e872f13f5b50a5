#include "host/split.h"

#include <errno.h>
#include <unistd.h>

#include "host/promotion_targets.h"
#include "process/region_backing.h"
#include "process/segment.h"

/* A page that is locked, or that waits in a CPU's batch, is soon free again. */
enum {
	TRIES = 5,
	FIRST_PAUSE_US = 500,
	PATIENCE_US = 3000000, /* for all regions together */
};

enum skip_reason split_judge(const struct promotion_target *target,
			     const struct promotion_region *region)
{
	const struct live_mapping *mapping = region->mapping;

	if (mapping->seen.area.flags & AREA_HUGETLB)
		return SKIP_HUGETLB;
	switch (region_backing_of(target->pagemap_fd, region->start)) {
	case -ESRCH:
		return mapping->seen.file_backed ? SKIP_UNSEEN : SKIP_NOT_HUGE;
	case REGION_ABSENT:
		return mapping->segment_fd > 0 && segment_resident_bytes(
							  mapping->segment_fd,
							  region_place_of(target, region).offset,
							  getpagesize())
			       ? SKIP_UNSEEN
			       : SKIP_NOT_HUGE;
	case REGION_ON_BASE_PAGES:
		return SKIP_NOT_HUGE;
	case REGION_ON_SHARED_HUGE_PAGE:
		return SKIP_SHARED;
	default: /* what cannot be seen fails when it is tried, with its cause */
		return SKIP_NONE;
	}
}

/* 0 if it is not huge, -EAGAIN if it is, or another -errno. */
static int check(const struct promotion_target *target, const struct promotion_region *region)
{
	int backing = region_backing_of(target->pagemap_fd, region->start);

	if (backing < 0)
		return backing;
	return backing == REGION_ABSENT || backing == REGION_ON_BASE_PAGES ? 0 : -EAGAIN;
}

static int split(const struct promotion_target *target, const struct promotion_region *region,
		 int *patience_us)
{
	int error = check(target, region);

	for (int try = 0; error == -EAGAIN && try < TRIES; try++) {
		int pause_us = try ? FIRST_PAUSE_US <<
		try:
			0;

		if (pause_us > *patience_us)
			break;
		*patience_us -= pause_us;
		usleep(pause_us);
		error = target_madvise(target, region->start, getpagesize(), MADV_COLD)
				?: check(target, region);
	}
	/* The process unmapped it meanwhile. */
	return error == -ENOMEM ? 0 : error;
}

static void split_step(struct promotion *promotion, struct promotion_step *step, int *patience_us)
{
	const struct promotion_target *target = &promotion->targets.items[step->target];

	vec_each(region, &step->regions) {
		if (!action_only_splits(promotion->request.action) && !region->was_collapsed)
			continue;
		enum skip_reason why = split_judge(target, region);
		int error = why ? 0 : split(target, region, patience_us);

		region->was_split = !why && !error;
		step->split_bytes += region->was_split ? target->region_bytes : 0;
		step->split_error = error ?: step->split_error;
		if (why)
			promotion->left_out_bytes[why] += target->region_bytes;
	}
}

void split_apply(struct promotion *promotion)
{
	int patience_us = PATIENCE_US;

	vec_each(step, &promotion->steps)
		split_step(promotion, step, &patience_us);
	vec_each(step, &promotion->steps) {
		const struct promotion_target *target = &promotion->targets.items[step->target];

		vec_each(region, &step->regions)
			if (region->was_split && check(target, region) == -EAGAIN)
				promotion->huge_again_bytes += target->region_bytes;
	}
	vec_each(target, &promotion->targets)
		target->after = memory_of_process(target->pid);
	promotion->applied = true;
}
