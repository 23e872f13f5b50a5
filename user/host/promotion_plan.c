/* A snapshot may be hours old: finds what is left of its advice in the live processes. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "analysis/advice_parts.h"
#include "analysis/sampled_data.h"
#include "host/advice_users.h"
#include "host/promotion_rules.h"
#include "host/promotion_targets.h"
#include "host/split.h"
#include "process/procfs.h"
#include "process/segment.h"
#include "util/file.h"
#include "util/log.h"

struct wanted_range {
	const struct advice_range *range;
	const struct advice *advice;
	size_t target;
};

struct planner {
	struct promotion *promotion;
	const struct advice_report *report;
	const struct service *service; /* of a trial */
	VEC(struct wanted_range) wanted;
	struct table places; /* that were met: two pieces of advice may name one file */
};

int promotion_read_boot(char boot_id[BOOT_ID_BYTES])
{
	int error = proc_read_boot_id(boot_id);

	return error ? fail(error, "cannot read this boot's id: %s. Is /proc mounted?",
			    strerror(-error))
		     : 0;
}

int promotion_check_boot(const struct profile *profile, const char *boot_id)
{
	const char *host = NULL;

	vec_each(run, &profile->runs) {
		if (same_text(profile_text(profile, run->boot_id), boot_id))
			return 0;
		host = profile_text(profile, run->host);
	}
	return fail(
		-ESTALE,
		"this was recorded during another boot or on another machine (%s), so its pids and addresses mean nothing here. Record again, as with `sudo pgbpf -q -d 10 -o now.pgbpf`, and name that file.",
		host ?: "no host name");
}

/* Sampled data that cannot be collapsed was never taken. */
static bool can_collapse(const struct planner *planner, const struct advice *advice)
{
	return planner->promotion->request.takes_sampled ||
	       advice_can_collapse(planner->report->heat.profile, advice);
}

/* From every target that is under one of these limits. */
static void take_room(struct promotion *promotion, const cgroup_limit_list *charged, uint64_t bytes)
{
	vec_each(target, &promotion->targets)
		vec_each(limit, &target->limits)
			vec_each(same, charged)
				if (same->id == limit->id)
					limit->room_bytes -= MIN(bytes, limit->room_bytes);
}

static void add_region(struct promotion *promotion, const struct wanted_range *wanted,
		       const struct promotion_region *region)
{
	struct promotion_target *target = &promotion->targets.items[wanted->target];
	uint64_t charge_bytes = promotion_charge(target, region);
	struct promotion_step *step = vec_last(&promotion->steps);

	if (!step || step->target != wanted->target || step->kind != wanted->advice->target ||
	    step->end != region->start) {
		step = vec_extend(&promotion->steps);
		*step = (struct promotion_step){ wanted->target, wanted->advice->target,
						 .start = region->start };
	}
	step->end = region->start + target->region_bytes;
	step->added_bytes += region->added_bytes;
	vec_push(&step->regions, *region);
	promotion_count(target, region);
	promotion->bytes += target->region_bytes;
	if (charge_bytes && !action_only_splits(promotion->request.action))
		take_room(promotion, &target->limits, charge_bytes);
}

/* `why` is what was found against it so far. */
static void plan_region(struct planner *planner, const struct wanted_range *wanted,
			struct promotion_region region, enum skip_reason why)
{
	struct promotion *promotion = planner->promotion;
	struct promotion_target *target = &promotion->targets.items[wanted->target];
	struct region_place place = region_place_of(target, &region);
	struct page_extent pages;
	bool is_new;

	table_put(&planner->places, &place, &is_new);
	if (!is_new)
		return;
	if (!why && promotion->request.budget_bytes - promotion->bytes < target->region_bytes)
		why = SKIP_OVER_BUDGET;
	if (!why && !action_only_splits(promotion->request.action))
		why = promotion_measure(target, &region, &pages)
			      ? promotion_judge_cost(target, &region, &target->limits)
			      : SKIP_UNMAPPED;
	if (why)
		promotion->left_out_bytes[why] += target->region_bytes;
	else
		add_region(promotion, wanted, &region);
}

/* Returns the bytes that it accounted for. */
static uint64_t plan_collapses(struct planner *planner, const struct wanted_range *wanted,
			       struct live_mapping *mapping, const struct live_range *part)
{
	const struct proc_mapping *seen = &mapping->seen;
	const struct promotion_target *target = &planner->promotion->targets.items[wanted->target];
	enum skip_reason obstacle = promotion_judge_mapping(target, mapping);
	struct residency_query query = {
		target->pagemap_fd,
		{ seen->area.start, seen->area.end, seen->resident_bytes, seen->huge_bytes,
		  seen->cow_bytes },
		seen->file_backed,
		part->start,
		part->end,
		target->region_bytes,
		.deadline_ns = UINT64_MAX,
		.most_extents = SIZE_MAX,
		mapping->segment_fd,
		seen->area.file_offset,
	};
	page_extent_list extents = { 0 };
	uint64_t bytes = 0;

	if (!obstacle && !can_collapse(planner, wanted->advice))
		obstacle = SKIP_CANNOT_COLLAPSE;
	residency_read(&query, &extents);
	vec_each(extent, &extents) {
		enum skip_reason why = promotion_judge_pages(mapping, extent) ?: obstacle;

		bytes += extent->end - extent->start;
		for (uint64_t at = extent->start; at < extent->end; at += target->region_bytes)
			plan_region(planner, wanted,
				    (struct promotion_region){ at, .mapping = mapping }, why);
	}
	vec_free(&extents);
	return bytes;
}

/* Where a snapshot does not say which regions of a mapping were huge, their samples may. */
static bool was_on_base_pages(const struct mapping_heat *mapping, uint64_t start, uint64_t end)
{
	struct heat_cell cell = heat_of_range(mapping, start, end);

	if (cell.huge_samples)
		return false;
	return cell.samples || !(cell.measured ? cell.huge_bytes : mapping->mapping.huge_bytes);
}

static uint64_t plan_splits(struct planner *planner, const struct wanted_range *wanted,
			    struct live_mapping *mapping, const struct live_range *part)
{
	const struct promotion_target *target = &planner->promotion->targets.items[wanted->target];

	for (uint64_t at = part->start; at < part->end; at += target->region_bytes) {
		struct promotion_region region = { at, .mapping = mapping };
		enum skip_reason why = split_judge(target, &region);
		uint64_t then = at - part->distance;

		if (!why && planner->promotion->request.action == ACTION_UNDO &&
		    !was_on_base_pages(wanted->range->mapping, then, then + target->region_bytes))
			why = SKIP_WAS_HUGE;
		plan_region(planner, wanted, region, why);
	}
	return part->end - part->start;
}

static void open_segment(const struct promotion_target *target, struct live_mapping *mapping)
{
	struct stat status;

	if (mapping->segment_fd)
		return;
	mapping->segment_fd = segment_open(proc_live_thread(target->pid), &mapping->seen.area);
	if (mapping->segment_fd > 0 && !fstat(mapping->segment_fd, &status))
		mapping->segment_bytes = (uint64_t)status.st_blocks * DEV_BSIZE;
}

static void plan_range(struct planner *planner, const struct wanted_range *wanted)
{
	const struct promotion_target *target = &planner->promotion->targets.items[wanted->target];
	uint64_t bytes = wanted->range->end - wanted->range->start, found_bytes = 0;
	struct live_range part;

	vec_each(mapping, &target->mappings) {
		if (!live_range_in(&mapping->seen.area, planner->report->heat.profile,
				   wanted->advice, wanted->range, &part))
			continue;
		open_segment(target, mapping);
		found_bytes += action_only_splits(planner->promotion->request.action)
				       ? plan_splits(planner, wanted, mapping, &part)
				       : plan_collapses(planner, wanted, mapping, &part);
	}
	planner->promotion->left_out_bytes[SKIP_UNMAPPED] += bytes - MIN(found_bytes, bytes);
}

static int compare_wanted(const void *left, const void *right)
{
	const struct wanted_range *a = left, *b = right;

	return compare_numbers(b->range->heat, a->range->heat)
		       ?: compare_numbers(a->target, b->target)
		       ?: compare_numbers(a->range->start, b->range->start);
}

static bool is_asked_for(const struct planner *planner, const struct advice *advice)
{
	const struct promotion_request *request = &planner->promotion->request;

	if ((advice->action == ADVICE_DEMOTE) != (request->action == ACTION_DEMOTE))
		return false;
	if (request->action == ACTION_TRIAL &&
	    (advice->target != ADVICE_DATA ||
	     (planner->service && planner->service != advice->process->service)))
		return false;
	return !request->pid || advice_concerns(planner->report, advice, request->pid);
}

/* Returns whether any of it was asked for. */
static bool want(struct planner *planner, const advice_list *list)
{
	struct promotion *promotion = planner->promotion;
	bool has_any = false;

	vec_each(advice, list) {
		if (!is_asked_for(planner, advice))
			continue;
		bool is_futile = advice->action == ADVICE_PROMOTE && !can_collapse(planner, advice);
		target_list targets = targets_of(promotion, planner->report, advice, is_futile);

		has_any = true;
		planner->service = advice->process->service;
		if (!targets.count)
			promotion->left_out_bytes[SKIP_CANNOT_COLLAPSE] += advice->bytes;
		vec_each(target, &targets)
			vec_each(range, &advice->ranges)
				if (!promotion->targets.items[*target].refusal)
					vec_push(&planner->wanted, { range, advice, *target });
		vec_free(&targets);
	}
	return has_any;
}

/* Each user of a segment has the same finding on it. */
static bool repeats_another(const struct process_heat *process)
{
	const struct mapping_heat *hottest = process->mappings.items;

	vec_each(mapping, &process->mappings)
		hottest = mapping->samples > hottest->samples ? mapping : hottest;
	return hottest && !heat_speaks_for(process, hottest);
}

static void add_what_advice_left(struct promotion *promotion, const struct advice_report *report)
{
	uint32_t pid = promotion->request.pid;

	vec_each(finding, &report->findings) {
		if (pid &&
		    !advice_concerns(report, &(struct advice){ .process = finding->process }, pid))
			continue;
		promotion->left_out_bytes[SKIP_COPY_ON_WRITE] += finding->is.cow.bytes;
		if (pid || !repeats_another(finding->process))
			promotion->left_out_bytes[SKIP_SPARSE] += finding->is.sparse.bytes;
	}
}

void promotion_plan(struct promotion *promotion, const struct advice_report *report,
		    struct promotion_request request)
{
	struct planner planner = { promotion, report, .places = TABLE_SET(struct region_place) };

	*promotion = (struct promotion){ .request = request };
	if (!request.takes_sampled && !want(&planner, &report->advice))
		promotion->request.takes_sampled = request.action == ACTION_TRIAL;
	if (promotion->request.takes_sampled) {
		promotion->sampled = sampled_data_as_advice(&report->heat);
		want(&planner, &promotion->sampled);
	} else if (!action_only_splits(request.action)) {
		add_what_advice_left(promotion, report);
	}
	if (planner.service)
		promotion->service = profile_text(report->heat.profile, planner.service->name);
	vec_sort(&planner.wanted, compare_wanted);
	vec_each(wanted, &planner.wanted)
		plan_range(&planner, wanted);
	vec_free(&planner.wanted);
	table_clear(&planner.places);
}

void promotion_deinit(struct promotion *promotion)
{
	vec_each(target, &promotion->targets)
		target_deinit(target);
	vec_each(step, &promotion->steps)
		vec_free(&step->regions);
	vec_each(advice, &promotion->sampled)
		advice_deinit(advice);
	vec_free(&promotion->targets);
	vec_free(&promotion->steps);
	vec_free(&promotion->sampled);
}
