/* A snapshot may be hours old: finds what is left of its advice in the live processes. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "host/promotion_rules.h"
#include "process/procfs.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

struct wanted_range {
	const struct advice_range *range;
	enum advice_target kind;
	size_t target;
};

struct planner {
	struct promotion *promotion;
	const struct profile *profile;
	uint64_t budget_bytes;
	VEC(cgroup_limit_list)
	limits; /* of each target, with the room that the plan so far leaves */
	VEC(struct wanted_range) wanted;
};

int promotion_check_boot(const struct profile *profile)
{
	char boot_id[64];
	int length = file_read_text(boot_id, sizeof(boot_id), "/proc/sys/kernel/random/boot_id");

	if (length < 0)
		return fail(length, "cannot read this boot's id: %s. Is /proc mounted?",
			    strerror(-length));
	vec_each(run, &profile->runs)
		if (!same_text(profile_text(profile, run->boot_id), boot_id))
			return fail(
				-ESTALE,
				"this was recorded during another boot or on another machine (%s), so its pids and addresses mean nothing here. Record again: sudo pgbpf -p PID -o FILE.",
				profile_text(profile, run->host) ?: "no host name");
	return 0;
}

static void keep_mapping(void *context, const struct proc_mapping *seen)
{
	struct promotion_target *target = context;
	struct live_mapping mapping = { .seen = *seen };

	mapping.seen.area.name = str_copy(seen->area.name);
	vec_push(&target->mappings, mapping);
}

static int read_memory(struct promotion_target *target)
{
	uint32_t pid = target->process->process->pid, tid = proc_live_thread(pid);
	scoped_free char *path = str_format("/proc/%u/pagemap", tid);
	struct proc_status status;

	target->pagemap_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (target->pagemap_fd < 0)
		return -errno;
	target->before = memory_of_process(pid);
	target->thp_disabled = !proc_read_status(tid, &status) && status.thp_disabled == ANSWER_YES;
	return proc_each_mapping(pid, true, keep_mapping, target);
}

/* The pidfd is opened first: if the start time then agrees, it is of that very process. */
static char *refusal_of(const struct profile *profile, struct promotion_target *target,
			cgroup_limit_list *limits)
{
	const struct profile_process *process = target->process->process;
	struct proc_stat stat;
	int error;

	target->pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
	if (target->pidfd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT)
		return str_format("cannot open it: %s", strerror(errno));
	if (target->pidfd < 0 || !proc_is_running(process->pid) ||
	    proc_read_stat(process->pid, &stat))
		return str_copy("it has ended; record the running process again");
	if (stat.start_ticks != process->start_ticks ||
	    strcmp(stat.comm, profile_text(profile, process->comm) ?: "") != 0)
		return str_format("that pid is now another process (%s); record again", stat.comm);
	error = read_memory(target);
	if (error)
		return str_format("cannot read its mappings and pages: %s; run this with sudo",
				  strerror(-error));
	error = memory_cgroup_init(&target->cgroup, process->pid)
			?: memory_limits(&target->cgroup, limits);
	if (error)
		return str_format(
			"its memory limit is not known, as its cgroup cannot be read (%s); run this on the host, or mount the host's /sys/fs/cgroup here",
			strerror(-error));
	return NULL;
}

/* A profile has a record for each cgroup that a process was in, and it may grow only once. */
static bool is_same_process(const struct profile_process *a, const struct profile_process *b)
{
	return a->pid == b->pid && a->start_ticks == b->start_ticks && a->comm == b->comm;
}

static size_t find_target(struct planner *planner, const struct process_heat *process)
{
	struct promotion *promotion = planner->promotion;
	struct promotion_target target = { .process = process, .pagemap_fd = -1 };
	cgroup_limit_list limits = { 0 };

	for (size_t i = 0; i < promotion->targets.count; i++)
		if (is_same_process(promotion->targets.items[i].process->process, process->process))
			return i;
	target.refusal = refusal_of(planner->profile, &target, &limits);
	vec_push(&promotion->targets, target);
	vec_push(&planner->limits, limits);
	return promotion->targets.count - 1;
}

/* From every target that is under one of these limits. */
static void take_room(struct planner *planner, const cgroup_limit_list *charged, uint64_t bytes)
{
	vec_each(limits, &planner->limits)
		vec_each(limit, limits)
			vec_each(same, charged)
				if (same->id == limit->id)
					limit->room_bytes -= MIN(bytes, limit->room_bytes);
}

static void add_region(struct planner *planner, const struct wanted_range *wanted,
		       const struct promotion_region *region)
{
	struct promotion *promotion = planner->promotion;
	struct promotion_target *target = &promotion->targets.items[wanted->target];
	uint64_t bytes = target->process->run->pmd_page_bytes;
	uint64_t charge_bytes = promotion_charge(target, region);
	struct promotion_step *step = vec_last(&promotion->steps);

	if (!step || step->target != wanted->target || step->kind != wanted->kind ||
	    step->end != region->start) {
		step = vec_extend(&promotion->steps);
		*step = (struct promotion_step){ wanted->target, wanted->kind,
						 .start = region->start };
	}
	step->end = region->start + bytes;
	step->added_bytes += region->added_bytes;
	vec_push(&step->regions, *region);
	promotion_count(target, region);
	promotion->bytes += bytes;
	if (charge_bytes)
		take_room(planner, &planner->limits.items[wanted->target], charge_bytes);
}

static void plan_region(struct planner *planner, const struct wanted_range *wanted,
			struct promotion_region region)
{
	struct promotion *promotion = planner->promotion;
	struct promotion_target *target = &promotion->targets.items[wanted->target];
	uint64_t bytes = target->process->run->pmd_page_bytes;
	struct page_extent pages;
	enum skip_reason why;

	if (planner->budget_bytes - promotion->bytes < bytes)
		why = SKIP_OVER_BUDGET;
	else if (!promotion_measure(target, &region, &pages))
		why = SKIP_UNMAPPED;
	else
		why = promotion_judge_cost(target, &region, &planner->limits.items[wanted->target]);
	if (why)
		promotion->left_out_bytes[why] += bytes;
	else
		add_region(planner, wanted, &region);
}

/* Returns the bytes that it accounted for. */
static uint64_t plan_mapping(struct planner *planner, const struct wanted_range *wanted,
			     struct live_mapping *mapping)
{
	const struct proc_mapping *seen = &mapping->seen;
	const struct promotion_target *target = &planner->promotion->targets.items[wanted->target];
	uint64_t region_bytes = target->process->run->pmd_page_bytes, bytes = 0;
	struct residency_query query = {
		target->pagemap_fd,
		{ seen->area.start, seen->area.end, seen->resident_bytes, seen->huge_bytes,
		  seen->cow_bytes },
		seen->file_backed,
		align_up(MAX(wanted->range->start, seen->area.start), region_bytes),
		align_down(MIN(wanted->range->end, seen->area.end), region_bytes),
		region_bytes,
		.deadline_ns = UINT64_MAX,
		.most_extents = SIZE_MAX,
	};
	page_extent_list extents = { 0 };

	if (query.start < query.end)
		residency_read(&query, &extents);
	vec_each(extent, &extents) {
		enum skip_reason why = promotion_judge_pages(mapping, extent)
					       ?: promotion_judge_mapping(target, mapping);

		bytes += extent->end - extent->start;
		if (why)
			planner->promotion->left_out_bytes[why] += extent->end - extent->start;
		for (uint64_t at = extent->start; !why && at < extent->end; at += region_bytes)
			plan_region(planner, wanted,
				    (struct promotion_region){ at, .mapping = mapping });
	}
	vec_free(&extents);
	return bytes;
}

static bool still_holds(const struct area *now, const struct profile *profile,
			const struct advice_range *range)
{
	const struct profile_mapping *then = &range->mapping->mapping;

	return now->start < range->end && range->start < now->end &&
	       !(now->flags & AREA_EXEC) == !(then->flags & MAPPING_EXEC) &&
	       strcmp(area_title(now), profile_text(profile, then->name) ?: "") == 0;
}

static void plan_range(struct planner *planner, const struct wanted_range *wanted)
{
	uint64_t missing_bytes = wanted->range->end - wanted->range->start;

	vec_each(mapping, &planner->promotion->targets.items[wanted->target].mappings)
		if (still_holds(&mapping->seen.area, planner->profile, wanted->range))
			missing_bytes -= plan_mapping(planner, wanted, mapping);
	planner->promotion->left_out_bytes[SKIP_UNMAPPED] += missing_bytes;
}

static int compare_wanted(const void *left, const void *right)
{
	const struct wanted_range *a = left, *b = right;

	return compare_numbers(b->range->heat, a->range->heat)
		       ?: compare_numbers(a->range->start, b->range->start);
}

static void planner_deinit(struct planner *planner)
{
	vec_each(limits, &planner->limits)
		vec_free(limits);
	vec_free(&planner->limits);
	vec_free(&planner->wanted);
}

static void want(struct planner *planner, const struct advice *advice)
{
	size_t target = find_target(planner, advice->process);

	if (planner->promotion->targets.items[target].refusal)
		return;
	vec_each(range, &advice->ranges)
		vec_push(&planner->wanted, { range, advice->target, target });
}

void promotion_plan(struct promotion *promotion, const struct advice_report *report,
		    uint64_t budget_bytes)
{
	struct planner planner = { promotion, report->heat.profile, .budget_bytes = budget_bytes };

	*promotion = (struct promotion){ 0 };
	vec_each(finding, &report->findings) {
		promotion->left_out_bytes[SKIP_COPY_ON_WRITE] += finding->is.cow.bytes;
		promotion->left_out_bytes[SKIP_SPARSE] += finding->is.sparse.bytes;
	}
	vec_each(advice, &report->advice)
		if (advice->action == ADVICE_PROMOTE)
			want(&planner, advice);
	vec_sort(&planner.wanted, compare_wanted);
	vec_each(wanted, &planner.wanted)
		plan_range(&planner, wanted);
	planner_deinit(&planner);
}

void promotion_deinit(struct promotion *promotion)
{
	vec_each(target, &promotion->targets) {
		fd_drop(&target->pidfd);
		fd_drop(&target->pagemap_fd);
		memory_cgroup_deinit(&target->cgroup);
		free(target->refusal);
		vec_each(mapping, &target->mappings)
			free((char *)mapping->seen.area.name);
		vec_free(&target->mappings);
	}
	vec_each(step, &promotion->steps)
		vec_free(&step->regions);
	vec_free(&promotion->targets);
	vec_free(&promotion->steps);
}
