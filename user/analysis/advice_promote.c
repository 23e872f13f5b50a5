/* Chooses the few hot ranges that give nearly all of the gain. */
#include <math.h>
#include <sys/param.h>

#include "analysis/advice_parts.h"
#include "analysis/hot_ranges.h"
#include "util/scope.h"
#include "util/units.h"

#define ENOUGH_OF_THE_GAIN 0.97
/* A range must repay its huge pages at least this well, against the process's average. */
#define LEAST_RELATIVE_YIELD (1.0 / 3)
#define MEASURED_PER_UNMEASURED 16

static double promotable_bytes(const struct hot_range *range)
{
	return (double)(range->end - range->start - range->left_bytes);
}

static double yield(const struct hot_range *range)
{
	return promotable_bytes(range) > 0 ? range->gain / promotable_bytes(range) : 0;
}

static int compare_yields(const void *left, const void *right)
{
	return compare_numbers(yield(right), yield(left));
}

static int compare_addresses(const void *left, const void *right)
{
	const struct hot_range *a = left, *b = right;

	return compare_numbers(a->mapping->object, b->mapping->object)
		       ?: compare_numbers(a->start, b->start);
}

static double total_gain(const hot_range_list *ranges)
{
	double gain = 0;

	vec_each(range, ranges)
		gain += yield(range) > 0 ? range->gain : 0;
	return gain;
}

/* What huge pages give already. Counting it keeps the cold rest from being advised next time. */
struct banked {
	double gain, bytes;
};

static struct banked banked_of(const struct process_heat *process, const struct gain_model *model)
{
	struct banked banked = { 0 };
	double cost = 0;

	vec_each(mapping, &process->mappings) {
		cost += mapping->costs.huge;
		banked.bytes += mapping->costs.huge > 0 ? (double)mapping->mapping.huge_bytes : 0;
	}
	banked.gain = share_of_time(process, cost) * gain_on_data(model, banked.bytes, 0);
	return banked;
}

/* Moves the ranges that are worth their pages to the front, and counts them. */
static size_t choose(hot_range_list *ranges, struct banked banked)
{
	double all_gain = total_gain(ranges) + banked.gain, all_bytes = banked.bytes,
	       gain = banked.gain;
	size_t count = 0;

	vec_each(range, ranges)
		all_bytes += promotable_bytes(range);
	vec_sort(ranges, compare_yields);
	vec_each(range, ranges) {
		/* Where only all of it together is worth a change, a low yield is no reason to
		 * stop. */
		bool is_needed = gain < LEAST_GAIN && all_gain >= LEAST_GAIN && yield(range) > 0;

		if (!is_needed && (gain >= ENOUGH_OF_THE_GAIN * all_gain ||
				   yield(range) * all_bytes < LEAST_RELATIVE_YIELD * all_gain))
			break;
		gain += range->gain;
		count++;
	}
	return count;
}

/*
 * All that a mapping has given up with MADV_FREE may lie in its advised ranges. Returns the bytes
 * that were not measured.
 */
static uint64_t count_added_memory(struct advice *advice, const struct mapping_heat *mapping)
{
	uint64_t own_bytes = 0, unmeasured_bytes = 0;

	vec_each(range, &advice->ranges) {
		if (range->mapping != mapping)
			continue;
		page_run_list runs = page_runs_of(mapping, range->start, range->end);

		vec_each(run, &runs) {
			uint64_t new_bytes = run->added_bytes - run->lazy_free_bytes;

			unmeasured_bytes += run->measured ? 0 : run->end - run->start - new_bytes;
			advice->memory_bytes += new_bytes;
			own_bytes += run->end - run->start - new_bytes;
		}
		vec_free(&runs);
	}
	advice->lazy_free_bytes += MIN(mapping->mapping.lazy_free_bytes, own_bytes);
	return unmeasured_bytes;
}

static char *explain_code(const struct advice *advice, uint64_t used_bytes)
{
	return str_format(
		"%.0f%% of its samples are in %s of busy code on %s pages, more than an instruction TLB holds",
		100 * advice->share, format_size(used_bytes).text,
		format_size(advice->process->run->base_page_bytes).text);
}

static char *explain_accesses(const struct advice *advice, const struct gain_model *model,
			      uint64_t used_bytes)
{
	const struct profile_run *run = advice->process->run;
	double missed = 0;

	vec_each(range, &advice->ranges)
		missed += range->mapping->costs.tlb_missed;
	return str_format(
		"%s%.0f%% of its time is on %s within %s of %s pages, and the TLB reaches %s",
		run->unit == UNIT_ACCESSES ? "an estimated " : "", 100 * advice->share,
		missed > 0 ? "measured TLB misses" : "scattered accesses",
		format_size(used_bytes).text, format_size(run->base_page_bytes).text,
		format_size((uint64_t)model->reach_bytes).text);
}

/* A part of the gain is named if it is a fifth of it. */
static char *explain(const struct advice *advice, const struct gain_model *model,
		     uint64_t used_bytes, bool misses_tlb)
{
	char *accesses = advice->target == ADVICE_CODE
				 ? explain_code(advice, used_bytes)
				 : explain_accesses(advice, model, used_bytes);

	if (5 * advice->kernel_share < advice->estimate)
		return accesses;
	scoped_free char *first = accesses;
	bool is_all = !misses_tlb || advice->kernel_share > 4 * advice->share;

	return str_format(
		"%s%s%.0f%% %sgoes to the kernel's faults and page tables for these ranges, one %s page at a time",
		is_all ? "" : first, is_all ? "" : ". Another ", 100 * advice->kernel_share,
		is_all ? "of its time " : "",
		format_size(advice->process->run->base_page_bytes).text);
}

/* So far its shares are of the time of this service's users, and an object may have others. */
static void restate_for_all_users(struct advice *advice)
{
	double factor = advice->object && advice->ranges.count
				? advice->ranges.items[0].mapping->of_all_users
				: 1;

	advice->share *= factor;
	advice->kernel_share *= factor;
	advice->estimate *= factor;
	advice->gain = gain_range_of(
		advice->estimate,
		judgement_is_measured(&(struct judgement){ .calibrated = advice->calibrated,
							   .kernel_gain = advice->kernel_share,
							   .possible = advice->estimate },
				      advice->process->run));
}

/* Of chosen ranges that are all in one object. */
static struct advice advice_of(const struct finding *finding, enum advice_target target,
			       const struct gain_model *model, const hot_range_list *ranges)
{
	const struct process_heat *process = finding->process;
	struct advice advice = { process, ranges->items[0].mapping->object, ADVICE_PROMOTE, target,
				 .calibrated = model->calibrated && target == ADVICE_DATA };
	uint64_t unmeasured_bytes = 0;
	double used_bytes = 0;
	bool misses_tlb = false;

	vec_each(hot, ranges) {
		struct advice_range range = { hot->start, hot->end, hot->mapping,
					      yield(hot) * (double)advice_users_weight(&advice) };

		if (!advice_add_range(&advice, range, 1U << PAGES_BASE | 1U << PAGES_UNKNOWN))
			continue;
		advice.share += hot->share;
		advice.kernel_share += hot->kernel_share;
		advice.estimate += hot->gain;
		misses_tlb |= hot->misses_tlb;
		used_bytes += hot->share > 0 ? hot->used_bytes : 0;
	}
	vec_each(mapping, &process->mappings)
		if (mapping->object == advice.object)
			unmeasured_bytes += count_added_memory(&advice, mapping);
	/* A little that had come and gone counts whole, and leaves the rest known. */
	advice.memory_known = unmeasured_bytes <= advice.bytes / MEASURED_PER_UNMEASURED;
	advice.memory_bytes += advice.memory_known ? unmeasured_bytes : 0;
	advice.memory_bytes += advice.lazy_free_bytes;
	/* It is chosen by this service's time, and told, as its gain is, by that of all. */
	struct advice told = advice;

	restate_for_all_users(&told);
	advice.reason = explain(&told, model, (uint64_t)used_bytes, misses_tlb);
	return advice;
}

static int compare_estimates(const void *left, const void *right)
{
	const struct advice *a = left, *b = right;

	return compare_numbers(b->estimate, a->estimate);
}

/* Returns the gain of what it advises. */
static double take_best(const struct finding *finding, enum advice_target target,
			const struct gain_model *model, hot_range_list *ranges, advice_list *list)
{
	struct banked banked =
		target == ADVICE_DATA ? banked_of(finding->process, model) : (struct banked){ 0 };
	hot_range_list chosen = { ranges->items, choose(ranges, banked), 0 };
	advice_list all = { 0 };
	double gain = 0, taken = 0;

	vec_sort(&chosen, compare_addresses);
	for (size_t first = 0, end = 0; first < chosen.count; first = end) {
		while (end < chosen.count &&
		       chosen.items[end].mapping->object == chosen.items[first].mapping->object)
			end++;
		vec_push(&all,
			 advice_of(finding, target, model,
				   &(hot_range_list){ chosen.items + first, end - first, 0 }));
		gain += all.items[all.count - 1].estimate;
	}
	vec_sort(&all, compare_estimates);
	vec_each(advice, &all) {
		bool is_worthwhile = gain >= LEAST_GAIN && (advice->estimate >= LEAST_GAIN ||
							    taken < ENOUGH_OF_THE_OBJECTS * gain);

		taken += is_worthwhile ? advice->estimate : 0;
		if (!is_worthwhile || !advice->ranges.count) {
			advice_deinit(advice);
			continue;
		}
		restate_for_all_users(advice);
		vec_push(list, *advice);
	}
	vec_free(&all);
	return taken;
}

void advise_data_promotion(const struct profile *profile, struct finding *finding,
			   advice_list *list)
{
	const struct process_heat *process = finding->process;
	hot_range_list ranges = { 0 };
	struct gain_model model;

	gain_model_init(&model, profile, process->run);
	finding->is.calibrated = model.calibrated;
	hot_ranges_find(profile, process, &model, ADVICE_DATA, &ranges);
	vec_each(range, &ranges) {
		finding->is.possible += range->gain;
		finding->is.kernel_gain += range->kernel_share;
	}
	advice_find_causes(process, &ranges, &model, &finding->is);
	advice_leave_alone(&ranges, ADVICE_DATA, &finding->is);
	finding->is.advised = take_best(finding, ADVICE_DATA, &model, &ranges, list);
	vec_free(&ranges);
}

void advise_code_promotion(const struct profile *profile, struct finding *finding,
			   advice_list *list)
{
	hot_range_list ranges = { 0 };
	struct judgement left = { 0 };

	hot_ranges_find(profile, finding->process, NULL, ADVICE_CODE, &ranges);
	advice_leave_alone(&ranges, ADVICE_CODE, &left);
	take_best(finding, ADVICE_CODE, &(struct gain_model){ 0 }, &ranges, list);
	vec_free(&ranges);
}
