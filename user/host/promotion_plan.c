/* A snapshot may be hours old: finds what is left of its advice in the live processes. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "host/promotion.h"
#include "process/procfs.h"
#include "process/residency.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

struct live_mapping {
	struct page_extent whole;
	char *name;
	bool executable;
	page_extent_list extents; /* read on first use */
};

typedef VEC(struct live_mapping) live_mapping_list;

struct wanted_range {
	const struct advice_range *range;
	enum advice_target kind;
	size_t target;
};

struct planner {
	struct promotion *promotion;
	const struct profile *profile;
	uint64_t budget_bytes;
	VEC(live_mapping_list) mappings; /* of each target */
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
		if (strcmp(profile_text(profile, run->boot_id) ?: "", boot_id) != 0)
			return fail(
				-ESTALE,
				"this was recorded during another boot or on another machine (%s), so its pids and addresses mean nothing here. Record again: sudo pgbpf -p PID -o FILE.",
				profile_text(profile, run->host) ?: "no host name");
	return 0;
}

static void keep_mapping(void *context, const struct proc_mapping *mapping)
{
	const struct area *area = &mapping->area;

	vec_push(
		(live_mapping_list *)context,
		{ .whole = { area->start, area->end, mapping->resident_bytes, mapping->huge_bytes },
		  .name = str_copy(area->name),
		  .executable = area->flags & AREA_EXEC });
}

/* The pidfd is opened first: if the start time then agrees, it is of that very process. */
static char *refusal_of(const struct profile *profile, struct promotion_target *target,
			live_mapping_list *mappings)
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
	error = proc_each_mapping(process->pid, true, keep_mapping, mappings);
	return error ? str_format("cannot read its mappings: %s; run this with sudo",
				  strerror(-error))
		     : NULL;
}

static size_t find_target(struct planner *planner, const struct process_heat *process)
{
	struct promotion *promotion = planner->promotion;
	struct promotion_target target = { .process = process };
	live_mapping_list mappings = { 0 };

	for (size_t i = 0; i < promotion->targets.count; i++)
		if (promotion->targets.items[i].process == process)
			return i;
	target.refusal = refusal_of(planner->profile, &target, &mappings);
	vec_push(&promotion->targets, target);
	vec_push(&planner->mappings, mappings);
	return promotion->targets.count - 1;
}

static void read_extents(const struct process_heat *process, struct live_mapping *mapping)
{
	scoped_free char *path = str_format("/proc/%u/pagemap", process->process->pid);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	struct residency_query query = { fd, mapping->whole, process->run->pmd_page_bytes,
					 UINT64_MAX, SIZE_MAX };

	residency_read(&query, &mapping->extents);
	if (!mapping->extents.count)
		vec_push(&mapping->extents, mapping->whole);
}

static void add_step(struct promotion *promotion, struct promotion_step step)
{
	struct promotion_step *last =
		promotion->steps.count ? &promotion->steps.items[promotion->steps.count - 1] : NULL;

	promotion->bytes += step.end - step.start;
	if (last && last->target == step.target && last->kind == step.kind &&
	    last->end == step.start) {
		last->end = step.end;
		last->added_bytes += step.added_bytes;
	} else {
		vec_push(&promotion->steps, step);
	}
}

/* Returns the bytes that it accounted for. */
static uint64_t plan_extent(struct planner *planner, const struct wanted_range *wanted,
			    const struct page_extent *extent, uint64_t region_bytes)
{
	struct promotion *promotion = planner->promotion;
	uint64_t start = align_up(MAX(wanted->range->start, extent->start), region_bytes);
	uint64_t end = align_down(MIN(wanted->range->end, extent->end), region_bytes);
	double absent = 1 - (double)extent->resident_bytes / (double)(extent->end - extent->start);
	uint64_t bytes;

	if (start >= end || !extent->resident_bytes)
		return 0;
	if (extent->huge_bytes >= extent->end - extent->start) {
		promotion->already_huge_bytes += end - start;
		return end - start;
	}
	bytes = MIN(end - start,
		    align_down(planner->budget_bytes - promotion->bytes, region_bytes));
	promotion->over_budget_bytes += end - start - bytes;
	if (bytes)
		add_step(promotion,
			 (struct promotion_step){
				 wanted->target, wanted->kind, start, start + bytes,
				 .added_bytes = (uint64_t)(MAX(absent, 0) * (double)bytes) });
	return end - start;
}

static bool still_holds(const struct live_mapping *now, const struct profile *profile,
			const struct advice_range *range)
{
	const struct profile_mapping *then = &range->mapping->mapping;

	return now->whole.start < range->end && range->start < now->whole.end &&
	       now->executable == !!(then->flags & MAPPING_EXEC) &&
	       strcmp(now->name, profile_text(profile, then->name) ?: "") == 0;
}

static void plan_range(struct planner *planner, const struct wanted_range *wanted)
{
	const struct process_heat *process =
		planner->promotion->targets.items[wanted->target].process;
	uint64_t missing_bytes = wanted->range->end - wanted->range->start;

	vec_each(mapping, &planner->mappings.items[wanted->target]) {
		if (!still_holds(mapping, planner->profile, wanted->range))
			continue;
		if (!mapping->extents.count)
			read_extents(process, mapping);
		vec_each(extent, &mapping->extents)
			missing_bytes -=
				plan_extent(planner, wanted, extent, process->run->pmd_page_bytes);
	}
	planner->promotion->unmapped_bytes += missing_bytes;
}

static int compare_wanted(const void *left, const void *right)
{
	const struct wanted_range *a = left, *b = right;

	return compare_numbers(b->range->heat, a->range->heat)
		       ?: compare_numbers(a->range->start, b->range->start);
}

static void planner_deinit(struct planner *planner)
{
	vec_each(mappings, &planner->mappings) {
		vec_each(mapping, mappings) {
			free(mapping->name);
			vec_free(&mapping->extents);
		}
		vec_free(mappings);
	}
	vec_free(&planner->mappings);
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
		free(target->refusal);
	}
	vec_free(&promotion->targets);
	vec_free(&promotion->steps);
}
