/* Chooses the few hot ranges that give nearly all of the gain, or says why there are none. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "analysis/advice_parts.h"
#include "analysis/hot_ranges.h"
#include "util/units.h"

enum {
	LEAST_SAMPLES = 100
};

#define LEAST_GAIN 0.015
#define ENOUGH_OF_THE_GAIN 0.97
/* A range must repay its huge pages at least this well, against the process's average. */
#define LEAST_RELATIVE_YIELD (1.0 / 3)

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

	return compare_numbers(a->start, b->start);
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
		if (gain >= ENOUGH_OF_THE_GAIN * all_gain ||
		    yield(range) * all_bytes < LEAST_RELATIVE_YIELD * all_gain)
			break;
		gain += range->gain;
		count++;
	}
	return count;
}

/* All that a mapping has given up with MADV_FREE may lie in its advised ranges. */
static void count_added_memory(struct advice *advice, const struct mapping_heat *mapping)
{
	uint64_t own_bytes = 0;

	vec_each(range, &advice->ranges) {
		if (range->mapping != mapping)
			continue;
		page_run_list runs = page_runs_of(mapping, range->start, range->end);

		vec_each(run, &runs) {
			uint64_t new_bytes = run->added_bytes - run->lazy_free_bytes;

			advice->memory_known &= run->measured;
			advice->memory_bytes += new_bytes;
			own_bytes += run->end - run->start - new_bytes;
		}
		vec_free(&runs);
	}
	advice->lazy_free_bytes += MIN(mapping->mapping.lazy_free_bytes, own_bytes);
}

/* Returns the bytes that the process uses of them. */
static uint64_t take_best(struct advice *advice, hot_range_list *ranges, struct banked banked)
{
	hot_range_list chosen = { ranges->items, choose(ranges, banked), 0 };
	double used_bytes = 0;

	vec_sort(&chosen, compare_addresses);
	vec_each(hot, &chosen) {
		struct advice_range range = { hot->start, hot->end, hot->mapping,
					      yield(hot) * (double)advice->process->weight };

		if (!advice_add_range(advice, range, 1U << PAGES_BASE | 1U << PAGES_UNKNOWN))
			continue;
		advice->share += hot->share;
		advice->estimate += hot->gain;
		used_bytes += hot->used_bytes;
	}
	advice->memory_known = true;
	vec_each(mapping, &advice->process->mappings)
		count_added_memory(advice, mapping);
	advice->memory_bytes += advice->lazy_free_bytes;
	return (uint64_t)used_bytes;
}

/* What became of the accesses, as shares of the process's time. */
struct causes {
	double shares[VERDICT_SMALL_GAIN + 1];
	double small_set_bytes;
};

static struct causes find_causes(const struct process_heat *process, const hot_range_list *ranges,
				 const struct gain_model *model)
{
	struct causes causes = { .shares[VERDICT_NO_ADDRESSES] =
					 process->unplaced_cost / process->cost };

	vec_each(mapping, &process->mappings) {
		causes.shares[VERDICT_ALREADY_HUGE] += share_of_time(process, mapping->costs.huge);
		causes.shares[VERDICT_SEQUENTIAL] +=
			share_of_time(process, mapping->costs.sequential);
		causes.shares[VERDICT_TLB_HITS] += share_of_time(process, mapping->costs.tlb_hit);
	}
	vec_each(range, ranges) {
		if (range->gain <= 0 && range->footprint_bytes <= model->reach_bytes) {
			causes.shares[VERDICT_SMALL_WORKING_SET] += range->share;
			causes.small_set_bytes =
				fmax(causes.small_set_bytes, range->footprint_bytes);
		} else {
			causes.shares[range->start < range->end ? VERDICT_SMALL_GAIN
								: VERDICT_SMALL_MAPPINGS] +=
				range->share;
		}
	}
	return causes;
}

static char *explain(enum verdict verdict, const struct causes *causes,
		     const struct profile_run *run, const struct gain_model *model)
{
	double percent = 100 * causes->shares[verdict];

	switch (verdict) {
	case VERDICT_NO_ADDRESSES:
		return str_format(
			"%.0f%% of its time is on accesses whose address is not known; `pgbpf report --sort page_miss` says why",
			percent);
	case VERDICT_ALREADY_HUGE:
		return str_copy("the memory that it waits for is already on huge pages");
	case VERDICT_SEQUENTIAL:
		return str_copy(
			"it scans its memory sequentially, so one TLB miss serves a whole page of accesses");
	case VERDICT_SMALL_WORKING_SET:
		return str_format(
			"its working set, about %s, is small: the TLB reaches %s on %s pages",
			format_size((uint64_t)causes->small_set_bytes).text,
			format_size((uint64_t)model->reach_bytes).text,
			format_size(run->base_page_bytes).text);
	case VERDICT_TLB_HITS:
		return str_copy("its accesses are measured to hit the TLB");
	case VERDICT_SMALL_MAPPINGS:
		return str_format("its hot data lies in mappings that hold no aligned %s",
				  format_size(run->pmd_page_bytes).text);
	default:
		return str_format(
			"%.0f%% of its time is on data beyond the TLB's reach, and huge pages would save too little of that",
			percent);
	}
}

static void decline(struct finding *finding, const hot_range_list *ranges,
		    const struct gain_model *model)
{
	struct causes causes = find_causes(finding->process, ranges, model);
	double left_gain = finding->cow.gain + finding->sparse.gain;

	if (left_gain > 0 && left_gain + total_gain(ranges) >= LEAST_GAIN) {
		finding->verdict = finding->cow.gain > finding->sparse.gain ? VERDICT_COPY_ON_WRITE
									    : VERDICT_SPARSE;
		finding->reason = left_alone_reason(finding, finding->verdict);
		return;
	}
	finding->verdict = VERDICT_SMALL_GAIN;
	for (int verdict = VERDICT_NO_ADDRESSES; verdict < VERDICT_SMALL_GAIN; verdict++)
		if (causes.shares[verdict] > causes.shares[finding->verdict])
			finding->verdict = verdict;
	finding->gain_known = finding->verdict != VERDICT_NO_ADDRESSES;
	finding->reason = explain(finding->verdict, &causes, finding->process->run, model);
}

static bool lacks_evidence(const struct process_heat *process, struct finding *finding)
{
	if (process->run->unit == UNIT_FAULTS) {
		finding->verdict = VERDICT_FAULTS_ONLY;
		finding->reason = str_copy(
			"faults show first touches, not where time goes; record without --source faults");
	} else if (process->samples < LEAST_SAMPLES || process->cost <= 0) {
		finding->verdict = VERDICT_TOO_FEW_SAMPLES;
		finding->reason = str_format(
			"too few samples: %" PRIu64
			" of the %d that advice needs; record for longer, or with a higher --freq",
			process->samples, LEAST_SAMPLES);
	}
	return finding->reason;
}

static char *explain_promotion(const struct advice *advice, const struct gain_model *model,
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

bool advise_data_promotion(const struct profile *profile, const struct process_heat *process,
			   struct advice *advice, struct finding *finding)
{
	hot_range_list ranges = { 0 };
	struct gain_model model;
	uint64_t used_bytes;
	bool measured;

	gain_model_init(&model, profile, process->run);
	finding->calibrated = advice->calibrated = model.calibrated;
	if (lacks_evidence(process, finding))
		return false;
	hot_ranges_find(profile, process, &model, ADVICE_DATA, &ranges);
	measured = model.calibrated && process->run->unit == UNIT_CPU_TIME;
	finding->gain = gain_range_of(total_gain(&ranges), measured);
	finding->gain_known = true;
	advice_leave_alone(&ranges, ADVICE_DATA, finding);
	used_bytes = take_best(advice, &ranges, banked_of(process, &model));
	advice->gain = gain_range_of(advice->estimate, measured);
	if (advice->estimate >= LEAST_GAIN)
		advice->reason = explain_promotion(advice, &model, used_bytes);
	else
		decline(finding, &ranges, &model);
	vec_free(&ranges);
	return advice->reason;
}

bool advise_code_promotion(const struct profile *profile, const struct process_heat *process,
			   struct advice *advice, struct finding *finding)
{
	hot_range_list ranges = { 0 };
	uint64_t used_bytes;

	hot_ranges_find(profile, process, NULL, ADVICE_CODE, &ranges);
	advice_leave_alone(&ranges, ADVICE_CODE, finding);
	used_bytes = take_best(advice, &ranges, (struct banked){ 0 });
	vec_free(&ranges);
	if (advice->estimate < LEAST_GAIN)
		return false;
	advice->gain = gain_range_of(advice->estimate, false);
	advice->reason = str_format(
		"%.0f%% of its samples are in %s of busy code on %s pages, more than an instruction TLB holds",
		100 * advice->share, format_size(used_bytes).text,
		format_size(process->run->base_page_bytes).text);
	return true;
}
