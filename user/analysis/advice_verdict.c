/* Where the time of a process or a service goes, and the verdict that follows from that. */
#include <inttypes.h>
#include <math.h>

#include "analysis/advice_parts.h"
#include "util/scope.h"
#include "util/units.h"

/* One cause is the reason if it takes half of the time on memory, and this much of all. */
#define LEAST_SHARE_OF_A_REASON 0.2
/* This much that cannot be judged could hide a gain of 5%. */
#define MOST_UNJUDGED_SHARE 0.3
#define LEAST_NAMED_SHARE 0.02
#define ENOUGH_EXPLAINED 0.75
/* With this much of its time on more data, its working set is not small. */
#define LEAST_SHARE_BEYOND_REACH 0.015

static const struct {
	enum verdict verdict;
	bool is_unjudged;
	const char *words; /* follow "N% of its time is" */
} causes[CAUSE_COUNT] = {
	[CAUSE_ALREADY_HUGE] = { VERDICT_ALREADY_HUGE, false,
				 "on memory that is already on huge pages" },
	[CAUSE_SEQUENTIAL] = { VERDICT_SEQUENTIAL, false,
			       "on sequential scans, where one TLB miss serves a whole page" },
	[CAUSE_TLB_HITS] = { VERDICT_TLB_HITS, false,
			     "on accesses that are measured to hit the TLB" },
	[CAUSE_SMALL_WORKING_SET] = { VERDICT_SMALL_WORKING_SET, false,
				      "on data that the TLB reaches" },
	[CAUSE_SMALL_MAPPINGS] = { VERDICT_SMALL_MAPPINGS, false,
				   "in mappings that are too small for a huge page" },
	[CAUSE_BEYOND_REACH] = { VERDICT_SMALL_GAIN, false, "on data beyond the TLB's reach" },
	[CAUSE_NO_ADDRESS] = { VERDICT_NO_ADDRESSES, true,
			       "on instructions whose address is not known" },
	[CAUSE_NO_PAGE_SIZE] = { VERDICT_NO_PAGE_SIZES, true,
				 "on accesses whose address is known, but not their page size or mapping" },
	[CAUSE_TOO_FEW_SAMPLES] = { VERDICT_TOO_FEW_SAMPLES, true,
				    "on the memory of processes with too few samples each" },
	[CAUSE_UNPLACED_FAULTS] = { VERDICT_CANNOT_TELL, true,
				    "on page faults whose address is not known" },
	[CAUSE_UNSORTED_KERNEL] = { VERDICT_CANNOT_TELL, true,
				    "in the kernel, whose faults this recording does not tell from its other work" },
	[CAUSE_KERNEL] = { VERDICT_SMALL_GAIN, false,
			   "in the kernel, on work that huge pages would not spare" },
	[CAUSE_NO_ACCESS] = { VERDICT_SMALL_GAIN, false, "on instructions that touch no memory" },
};

static void add_kernel_causes(const struct process_heat *process, struct judgement *judgement)
{
	const double *work = process->other.kernel;
	double *shares = judgement->causes, located = 0;

	for (enum kernel_work kind = KERNEL_WORK_FAULT; kind < KERNEL_WORK_COUNT; kind++)
		judgement->kernel_memory_share += work[kind] / process->cost;
	vec_each(mapping, &process->mappings)
		for (enum region_kind kind = REGION_BASE_FAULTS; kind < REGION_KINDS; kind++)
			located += regions_weight(mapping->regions[kind]);
	if (located <= 0)
		shares[CAUSE_UNPLACED_FAULTS] = work[KERNEL_WORK_FAULT] / process->cost;
	shares[process->run->tells_kernel_work ? CAUSE_KERNEL : CAUSE_UNSORTED_KERNEL] =
		fdim(judgement->kernel_memory_share + work[KERNEL_WORK_NONE] / process->cost,
		     shares[CAUSE_UNPLACED_FAULTS] + judgement->kernel_gain);
}

void advice_find_causes(const struct process_heat *process, const hot_range_list *ranges,
			const struct gain_model *model, struct judgement *judgement)
{
	double *shares = judgement->causes, scattered = 0, in_ranges = 0;

	shares[CAUSE_NO_ADDRESS] =
		(process->other.unplaced + process->other.unknown) / process->cost;
	shares[CAUSE_NO_PAGE_SIZE] = process->other.unsized / process->cost;
	shares[CAUSE_TLB_HITS] = process->other.tlb_hit / process->cost;
	vec_each(mapping, &process->mappings) {
		shares[CAUSE_ALREADY_HUGE] += mapping->costs.huge / process->cost;
		shares[CAUSE_SEQUENTIAL] += mapping->costs.sequential / process->cost;
		shares[CAUSE_TLB_HITS] += mapping->costs.tlb_hit / process->cost;
		*(mapping_can_be_judged(process, mapping) ? &scattered
							  : &shares[CAUSE_TOO_FEW_SAMPLES]) +=
			mapping->costs.scattered / process->cost;
	}
	vec_each(range, ranges)
		in_ranges += range->share;
	vec_each(range, ranges) {
		bool is_within = !range->misses_tlb && range->footprint_bytes <= model->reach_bytes;

		if (range->share <= 0)
			continue;
		shares[is_within	  ? CAUSE_SMALL_WORKING_SET
		       : !range->is_small ? CAUSE_BEYOND_REACH
					  : CAUSE_SMALL_MAPPINGS] +=
			scattered * range->share / in_ranges;
		*(is_within ? &judgement->within_reach_bytes : &judgement->beyond_reach_bytes) +=
			range->used_bytes;
	}
	add_kernel_causes(process, judgement);
	shares[CAUSE_NO_ACCESS] = 1 - judgement->kernel_gain;
	for (enum cause cause = 0; cause < CAUSE_NO_ACCESS; cause++)
		shares[CAUSE_NO_ACCESS] = fdim(shares[CAUSE_NO_ACCESS], shares[cause]);
}

/* The largest causes among those that are asked for, until they amount to `enough`. */
static char *list_causes(const struct judgement *judgement, bool only_unjudged, double enough)
{
	bool is_told[CAUSE_COUNT] = { false };
	char *text = NULL;
	size_t length;
	FILE *out = mem_stream(&text, &length);

	for (double told = 0; told < enough;) {
		enum cause top = CAUSE_COUNT;

		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			if (!is_told[cause] && (causes[cause].is_unjudged || !only_unjudged) &&
			    (top == CAUSE_COUNT ||
			     judgement->causes[cause] > judgement->causes[top]))
				top = cause;
		if (top == CAUSE_COUNT || (told > 0 && judgement->causes[top] < LEAST_NAMED_SHARE))
			break;
		fprintf(out, "%s%.0f%% %s%s", told > 0 ? "; " : "", 100 * judgement->causes[top],
			told > 0 ? "" : "of its time is ", causes[top].words);
		is_told[top] = true;
		told += fmax(judgement->causes[top], 1e-9);
	}
	fclose(out);
	return text;
}

static char *explain_working_set(const struct judgement *judgement, const struct profile_run *run)
{
	return str_format("%.0f%% of its time is on about %s, and the TLB reaches %s on %s pages",
			  100 * judgement->causes[CAUSE_SMALL_WORKING_SET],
			  format_size((uint64_t)judgement->within_reach_bytes).text,
			  format_size(tlb_reach_bytes(run)).text,
			  format_size(run->base_page_bytes).text);
}

static double share_beyond_reach(const struct judgement *judgement)
{
	return judgement->causes[CAUSE_BEYOND_REACH] + judgement->causes[CAUSE_SMALL_MAPPINGS];
}

static char *explain_small_gain(const struct judgement *judgement)
{
	struct judgement rest = *judgement;
	double beyond = share_beyond_reach(judgement);

	rest.causes[CAUSE_BEYOND_REACH] = rest.causes[CAUSE_SMALL_MAPPINGS] = 0;
	scoped_free char *list = list_causes(&rest, false, ENOUGH_EXPLAINED - beyond);

	if (beyond < LEAST_SHARE_BEYOND_REACH)
		return str_format("huge pages would save too little: %s", list);
	return str_format(
		"%.0f%% of its time is on the %s that it uses beyond the TLB's reach, and huge pages would save too little of that%s%s",
		100 * beyond, format_size((uint64_t)judgement->beyond_reach_bytes).text,
		*list ? ". Another " : "", list);
}

static const char *cure_for(enum verdict verdict)
{
	if (verdict == VERDICT_TOO_FEW_SAMPLES)
		return "; record for longer, or with a higher --freq";
	if (verdict == VERDICT_NO_ADDRESSES || verdict == VERDICT_NO_PAGE_SIZES)
		return "; `pgbpf report --sort page_miss` says why";
	return "";
}

double unjudged_share(const struct judgement *judgement)
{
	double share = 0;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		share += causes[cause].is_unjudged ? judgement->causes[cause] : 0;
	return share;
}

char *unjudged_reason(const struct judgement *judgement)
{
	double share = unjudged_share(judgement);

	return share >= MOST_UNJUDGED_SHARE ? list_causes(judgement, true, share) : NULL;
}

static void judge_by_causes(struct judgement *judgement, const struct profile_run *run)
{
	const double *shares = judgement->causes;
	double on_memory = 0, unjudged = unjudged_share(judgement);
	enum cause top = 0;

	for (enum cause cause = 0; cause < CAUSE_KERNEL; cause++) {
		on_memory += shares[cause];
		top = shares[cause] > shares[top] ? cause : top;
	}
	bool is_blind = unjudged >= MOST_UNJUDGED_SHARE;
	bool is_the_reason =
		causes[top].verdict != VERDICT_SMALL_GAIN && 2 * shares[top] >= on_memory &&
		shares[top] >= LEAST_SHARE_OF_A_REASON && causes[top].is_unjudged == is_blind;

	is_the_reason &= top != CAUSE_SMALL_WORKING_SET ||
			 share_beyond_reach(judgement) < LEAST_SHARE_BEYOND_REACH;
	judgement->gain_known = !is_blind;
	judgement->verdict = is_the_reason ? causes[top].verdict
			     : is_blind	   ? VERDICT_CANNOT_TELL
					   : VERDICT_SMALL_GAIN;
	if (judgement->verdict == VERDICT_SMALL_WORKING_SET) {
		judgement->reason = explain_working_set(judgement, run);
	} else if (is_the_reason) {
		judgement->reason = str_format("%.0f%% of its time is %s%s", 100 * shares[top],
					       causes[top].words, cure_for(judgement->verdict));
	} else if (is_blind) {
		scoped_free char *list = unjudged_reason(judgement);

		judgement->reason = str_format("pgbpf cannot tell, as %s", list);
	} else {
		judgement->reason = explain_small_gain(judgement);
	}
}

/* What was left alone is the reason if it would have made the difference. */
static bool judge_by_what_is_left(struct judgement *judgement)
{
	double cow = judgement->cow.gain, sparse = judgement->sparse.gain,
	       small = judgement->small.gain;

	if (judgement->possible < LEAST_GAIN || 2 * (cow + sparse + small) < judgement->possible)
		return false;
	judgement->verdict = cow >= fmax(sparse, small) ? VERDICT_COPY_ON_WRITE
			     : sparse >= small		? VERDICT_SPARSE
							: VERDICT_SMALL_MAPPINGS;
	judgement->reason = left_alone_reason(judgement, judgement->verdict);
	return true;
}

bool judgement_is_measured(const struct judgement *judgement, const struct profile_run *run)
{
	return (judgement->calibrated && run->unit == UNIT_CPU_TIME) ||
	       2 * judgement->kernel_gain > judgement->possible;
}

void advice_judge(struct judgement *judgement, const struct profile_run *run, uint64_t samples)
{
	judgement->gain = gain_range_of(judgement->possible, judgement_is_measured(judgement, run));
	judgement->gain_known = unit_tells_cost(run->unit) && samples >= LEAST_JUDGED_SAMPLES;
	if (run->unit == UNIT_FAULTS) {
		judgement->verdict = VERDICT_FAULTS_ONLY;
		judgement->reason = str_copy(
			"faults show first touches, not where time goes; record without --source faults");
	} else if (run->unit == UNIT_EVENTS) {
		judgement->verdict = VERDICT_CANNOT_TELL;
		judgement->reason = str_copy("this event does not show where time goes");
	} else if (samples < LEAST_JUDGED_SAMPLES) {
		judgement->verdict = VERDICT_TOO_FEW_SAMPLES;
		judgement->reason =
			str_format("too few samples: %" PRIu64 " of the %d that advice needs%s",
				   samples, LEAST_JUDGED_SAMPLES, cure_for(judgement->verdict));
	} else if (judgement->harm >= fmax(LEAST_GAIN, judgement->advised)) {
		judgement->verdict = VERDICT_DEMOTE;
		judgement->gain = gain_range_of_demotion(judgement->harm);
	} else if (judgement->advised >= LEAST_GAIN * ENOUGH_OF_THE_OBJECTS) {
		judgement->verdict = VERDICT_PROMOTE;
	} else if (!judge_by_what_is_left(judgement)) {
		judge_by_causes(judgement, run);
	}
}
