#include "host/hardware_checks.h"

#include <string.h>

#include "collect/machine.h"
#include "collect/privileges.h"
#include "ibs.h"
#include "profile/words.h"
#include "source/machine.h"
#include "source/selection.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	FEWEST_SAMPLES = 20,
	NEARLY_ALL_PERCENT = 95,
	MOST_PERCENT = 75,
	/* Some pages are still in the TLB, and a thread often finds that it has the line already.
	 */
	MANY_PERCENT = 40,
	SOME_PERCENT = 2,
	LEAST_LATENCY_RATIO = 2, /* SPE's includes the wait for the load before */
};

/* `right` of `measured` samples are as planted. `all` may have more, of which that is not known. */
struct finding {
	const char *name, *what, *as_planted;
	const char *why_not_run;
	uint64_t all, measured, right;
	double least_percent;
};

static void judge(struct checkup *checkup, struct finding finding)
{
	double percent = percent_of(finding.right, finding.measured);
	struct check check = { finding.name, CHECK_LIMITED, NULL, NULL };

	if (finding.why_not_run) {
		check.detail = str_format("%s: not run, as %s", finding.what, finding.why_not_run);
	} else if (finding.all < FEWEST_SAMPLES) {
		check.status = CHECK_FAILED;
		check.detail = str_format("%s: only %s samples", finding.what,
					  format_count(finding.all).text);
	} else if (finding.measured < FEWEST_SAMPLES) {
		check.detail = str_format("%s: the PMU does not say, in %s samples", finding.what,
					  format_count(finding.all).text);
	} else {
		check.status = percent >= finding.least_percent ? CHECK_OK : CHECK_FAILED;
		check.detail = str_format("%s: %.0f%% of %s samples %s", finding.what, percent,
					  format_count(finding.measured).text, finding.as_planted);
	}
	vec_push(&checkup->checks, check);
}

/* A finding among the loads of one kind. */
#define OF_LOADS(counts, measured, right, least)                                                   \
	(counts)->why_not_run, (counts)->loads, (counts)->measured, (right), (least)

static void judge_places(struct checkup *checkup, const struct planted_results *results)
{
	const struct planted_counts *base = &results->of[PLANTED_SPREAD],
				    *huge = &results->of[PLANTED_HUGE];

	judge(checkup, (struct finding){ "address", "a known load", "have a planted address", NULL,
					 results->at_load, results->at_load,
					 results->at_load_in_chain, NEARLY_ALL_PERCENT });
	judge(checkup, (struct finding){ "instruction", "planted addresses", "are at their load",
					 NULL, results->in_chain, results->in_chain,
					 results->at_load_in_chain, NEARLY_ALL_PERCENT });
	judge(checkup,
	      (struct finding){ "page-size-base", "base pages", "have that size",
				OF_LOADS(base, with_size, base->right_size, NEARLY_ALL_PERCENT) });
	judge(checkup,
	      (struct finding){ "page-size-huge", "huge pages", "have that size",
				OF_LOADS(huge, with_size, huge->right_size, NEARLY_ALL_PERCENT) });
}

static void judge_levels(struct checkup *checkup, const struct planted_results *results)
{
	const struct planted_counts *cached = &results->of[PLANTED_CACHED],
				    *evicted = &results->of[PLANTED_EVICTED],
				    *spread = &results->of[PLANTED_SPREAD];

	judge(checkup,
	      (struct finding){ "level-l1", "a chase in one page", "hit L1",
				OF_LOADS(cached, with_level, cached->in_l1, MOST_PERCENT) });
	judge(checkup, (struct finding){ "level-ram", "an evicted line", "come from memory",
					 OF_LOADS(evicted, with_level, evicted->beyond_caches,
						  MOST_PERCENT) });
	judge(checkup,
	      (struct finding){ "tlb-hit", "a chase in one page", "hit the TLB",
				OF_LOADS(cached, with_tlb, cached->with_tlb - cached->tlb_misses,
					 NEARLY_ALL_PERCENT) });
	judge(checkup,
	      (struct finding){ "tlb-miss", "a chase over many pages", "miss the TLB",
				OF_LOADS(spread, with_tlb, spread->tlb_misses, MANY_PERCENT) });
}

/* IBS gives a hit in L1 no latency. */
static double mean_cycles(const struct planted_counts *counts)
{
	return counts->latency_samples > counts->loads / 2
		       ? (double)counts->latency_cycles / (double)counts->latency_samples
		       : CACHE_HIT_CYCLES;
}

static void judge_latency(struct checkup *checkup, const struct planted_results *results)
{
	const struct planted_counts *evicted = &results->of[PLANTED_EVICTED];
	double slow = mean_cycles(evicted);
	bool holds = slow >= LEAST_LATENCY_RATIO * mean_cycles(&results->of[PLANTED_CACHED]);

	if (evicted->latency_samples < FEWEST_SAMPLES)
		judge(checkup, (struct finding){ "latency", "an evicted line", NULL,
						 OF_LOADS(evicted, latency_samples, 0, 0) });
	else
		vec_push(&checkup->checks,
			 { "latency", holds ? CHECK_OK : CHECK_FAILED,
			   str_format(
				   "an evicted line: %.0f cycles, which is %sfar above a hit in L1",
				   slow, holds ? "" : "not "),
			   NULL });
}

static void judge_sharing(struct checkup *checkup, const struct planted_results *results,
			  bool tells_hitm)
{
	const struct planted_counts *shared = &results->of[PLANTED_SHARED];
	uint64_t all = shared->loads + shared->stores;

	judge(checkup,
	      (struct finding){ "hitm", "a line of two cores", "are HITMs or peer snoops",
				shared->why_not_run, shared->loads, tells_hitm ? shared->loads : 0,
				shared->contended, SOME_PERCENT });
	judge(checkup,
	      (struct finding){ "stores", "a line of two cores", "are stores", shared->why_not_run,
				all, shared->stores ? all : 0, shared->stores, SOME_PERCENT });
}

void hardware_checks_judge(struct checkup *checkup, const struct planted_results *results,
			   bool tells_hitm)
{
	judge_places(checkup, results);
	judge_levels(checkup, results);
	judge_latency(checkup, results);
	judge_sharing(checkup, results, tells_hitm);
}

/* What follows a kernel's version may name its builder. */
static void describe_machine(struct checkup *checkup)
{
	scoped_profile *profile = profile_create();
	struct profile_run run = { 0 };

	machine_describe(profile, &run, NULL);
	const char *kernel = profile_text(profile, run.kernel);

	vec_push(&checkup->checks,
		 { "machine", CHECK_OK,
		   str_format("%s, %s, Linux %.*s, %s pages", word_of(&arch_words, run.arch),
			      profile_text(profile, run.cpu_model) ?: "an unknown CPU",
			      (int)strspn(kernel, "0123456789."), kernel,
			      format_size(run.base_page_bytes).text),
		   NULL });
}

static void check_source(struct checkup *checkup, const struct event_plan *plan)
{
	bool tells_hitm =
		plan->source != SOURCE_IBS || !(ibs_quirks_here() & IBS_QUIRK_NO_LINE_STATE);
	struct planted_results results;
	char problem[1024] = "";

	log_capture_errors(problem, sizeof(problem));
	int error = planted_loads_sample(plan->source, &results);

	log_capture_errors(NULL, 0);
	vec_push(&checkup->checks,
		 { "memory-pmu", error ? CHECK_FAILED : CHECK_OK,
		   error ? str_copy(problem)
			 : str_format("%s%s%s", word_of(&source_words, plan->source),
				      *plan->note ? "; " : "", plan->note),
		   NULL });
	if (!error)
		hardware_checks_judge(checkup, &results, tells_hitm);
}

void hardware_checks_run(struct checkup *checkup)
{
	scoped(plan_deinit) struct sampling_plan plan = { 0 };
	const char *problem = privileges_problem();

	*checkup = (struct checkup){ .skid_instructions = -1, .is_of_hardware = true };
	describe_machine(checkup);
	if (problem)
		vec_push(&checkup->checks, { "privileges", CHECK_FAILED, str_copy(problem), NULL });
	else if (!source_choose(&(struct source_request){ .adds_pmu = true }, &plan) &&
		 plan.beside.source)
		check_source(checkup, &plan.beside);
	else
		vec_push(
			&checkup->checks,
			{ "memory-pmu", CHECK_FAILED, str_copy(plan.main.note),
			  "Run this on bare metal, or in a VM that passes its memory PMU through." });
}
