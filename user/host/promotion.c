#include "host/promotion.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "host/promotion_rules.h"
#include "host/promotion_targets.h"
#include "util/log.h"

/* A page that is locked or being moved is soon free again; one that is pinned never is. */
enum {
	FIRST_PAUSE_US = 1000,
	LAST_PAUSE_US = 128000,
	PATIENCE_US = 3000000, /* for all regions together */
};

struct applier {
	struct promotion *promotion;
	cgroup_limit_list limits;
	int patience_us, stop_fd;
	bool refused; /* for want of memory */
};

/* Since the plan, the process may have forked or freed memory, and its cgroup may have filled. */
static enum skip_reason look_again(struct applier *applier, struct promotion_target *target,
				   struct promotion_region *region, int *error)
{
	uint64_t planned_bytes = region->added_bytes - region->lazy_free_bytes;
	struct page_extent pages;
	enum skip_reason why;

	if (applier->refused)
		return SKIP_AFTER_REFUSAL;
	if (poll(&(struct pollfd){ applier->stop_fd, POLLIN, 0 }, 1, 0) > 0)
		return SKIP_INTERRUPTED;
	if (!promotion_measure(target, region, &pages)) {
		*error = -ESRCH;
		return SKIP_UNMAPPED;
	}
	/* Only the plan can tell the zero page from a shared one, so its word holds if it can. */
	why = region->added_bytes - region->lazy_free_bytes > planned_bytes
		      ? promotion_judge_pages(region->mapping, &pages)
		      : SKIP_NONE;
	if (why)
		return why;
	if (memory_limits(&target->cgroup, &applier->limits))
		return SKIP_UNKNOWN_HEADROOM;
	return promotion_judge_cost(target, region, &applier->limits);
}

/* A region at a time: the kernel gives one answer for a call, however much of it worked. */
static void apply_region(struct applier *applier, struct promotion_step *step,
			 struct promotion_region *region)
{
	struct promotion_target *target = &applier->promotion->targets.items[step->target];
	uint64_t bytes = target->region_bytes;

	for (int pause_us = FIRST_PAUSE_US;; pause_us *= 2) {
		struct promotion_region now = *region;
		enum skip_reason why = look_again(applier, target, &now, &step->error);
		int error = why ? 0 : target_madvise(target, region->start, bytes, MADV_COLLAPSE);

		if (why) {
			applier->promotion->left_out_bytes[why] += bytes;
			return;
		}
		if (!error) {
			step->collapsed_bytes += bytes;
			region->was_collapsed = true;
			promotion_count(target, &now);
			return;
		}
		if (error != -EAGAIN || pause_us > MIN(LAST_PAUSE_US, applier->patience_us)) {
			step->error = error;
			applier->refused = error == -ENOMEM || error == -EBUSY;
			return;
		}
		applier->patience_us -= pause_us;
		usleep(pause_us);
	}
}

int promotion_check_kernel(void)
{
	if (madvise(NULL, 0, MADV_COLLAPSE))
		return fail(
			-ENOTSUP,
			"this kernel cannot collapse pages on request (MADV_COLLAPSE, Linux 6.1). `pgbpf advise` lists the other ways.");
	return 0;
}

int promotion_apply(struct promotion *promotion, int stop_fd)
{
	struct applier applier = { promotion, .patience_us = PATIENCE_US, stop_fd };
	int error = promotion->steps.count ? promotion_check_kernel() : 0;

	if (error)
		return error;
	vec_each(target, &promotion->targets) {
		target->added_bytes = target->lazy_free_bytes = target->segment_added_bytes = 0;
		vec_each(mapping, &target->mappings)
			mapping->lazy_free_counted_bytes = 0;
	}
	vec_each(step, &promotion->steps)
		vec_each(region, &step->regions)
			if (!region->is_control)
				apply_region(&applier, step, region);
	vec_each(target, &promotion->targets)
		target->after = memory_of_process(target->pid);
	vec_free(&applier.limits);
	promotion->applied = true;
	return 0;
}
