#include "host/promotion.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/promotion_rules.h"
#include "util/log.h"

/* A page that is locked or being moved is soon free again; one that is pinned never is. */
enum {
	FIRST_PAUSE_US = 1000,
	LAST_PAUSE_US = 128000,
	PATIENCE_US = 3000000, /* for all regions together */
};

static int collapse(int pidfd, uint64_t start, uint64_t bytes)
{
	struct {
		uint64_t start, bytes;
	} region = { start, bytes }; /* an iovec of another process */

	return syscall(SYS_process_madvise, pidfd, &region, 1, MADV_COLLAPSE, 0) < 0 ? -errno : 0;
}

struct applier {
	struct promotion *promotion;
	cgroup_limit_list limits;
	int patience_us;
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
			 struct promotion_region region)
{
	struct promotion_target *target = &applier->promotion->targets.items[step->target];
	uint64_t bytes = target->process->run->pmd_page_bytes;

	for (int pause_us = FIRST_PAUSE_US;; pause_us *= 2) {
		struct promotion_region now = region;
		enum skip_reason why = look_again(applier, target, &now, &step->error);
		int error = why ? 0 : collapse(target->pidfd, region.start, bytes);

		if (why) {
			applier->promotion->left_out_bytes[why] += bytes;
			return;
		}
		if (!error) {
			step->collapsed_bytes += bytes;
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

int promotion_apply(struct promotion *promotion)
{
	struct applier applier = { promotion, .patience_us = PATIENCE_US };

	if (promotion->steps.count && madvise(NULL, 0, MADV_COLLAPSE))
		return fail(
			-ENOTSUP,
			"this kernel cannot collapse pages on request (MADV_COLLAPSE, Linux 6.1). `pgbpf advise` lists the other ways.");
	vec_each(target, &promotion->targets) {
		target->added_bytes = target->lazy_free_bytes = 0;
		vec_each(mapping, &target->mappings)
			mapping->lazy_free_counted_bytes = 0;
	}
	vec_each(step, &promotion->steps)
		vec_each(region, &step->regions)
			apply_region(&applier, step, *region);
	vec_each(target, &promotion->targets)
		target->after = memory_of_process(target->process->process->pid);
	vec_free(&applier.limits);
	promotion->applied = true;
	return 0;
}
