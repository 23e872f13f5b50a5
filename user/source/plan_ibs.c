/* AMD's IBS: one event, which tags operations of every kind. */
#include <errno.h>

#include "source/planner.h"

enum {
	IBS_MIN_LATENCY = 128,
	IBS_MAX_LATENCY = 2048,
	ZEN5_FAMILY = 0x1a,
};

static int set_ibs_latency(struct planner *planner, struct perf_event_attr *attr)
{
	uint32_t latency = planner->request->min_latency_cycles;

	if (!latency)
		return 0;
	if (pmu_set_term(&planner->pmu, "ldlat", latency, attr) == -ENOENT)
		plan_note(planner->plan, "--ldlat is ignored: IBS has no latency filter here");
	else if (latency < IBS_MIN_LATENCY || latency > IBS_MAX_LATENCY)
		return refuse(planner, -ERANGE, "IBS takes an --ldlat from %d to %d",
			      IBS_MIN_LATENCY, IBS_MAX_LATENCY);
	else if (planner->machine->cpu.family == ZEN5_FAMILY)
		plan_note(planner->plan, "on this CPU, --ldlat also hides all hits in L2 and L3");
	return 0;
}

/* Most kernels refuse every exclude_* bit for IBS, so BPF does the filtering for --user-only. */
int plan_ibs(struct planner *planner)
{
	struct event_plan *plan = planner->plan;

	if (pmu_find(planner->machine->sysfs, "ibs_op", &planner->pmu))
		return refuse(planner, -ENOENT, "the kernel lists no ibs_op PMU");
	if (plan->period && plan->period < IBS_MIN_PERIOD)
		return refuse(planner, -ERANGE, "IBS needs a --period of at least %d",
			      IBS_MIN_PERIOD);
	plan->period &= ~0xfULL;
	struct planned_event event = sampler_of_pmu(planner, "ibs_op", OPERATIONS_PER_SECOND);
	int error = set_ibs_latency(planner, &event.attr);

	if (error)
		return error;
	event.attr.sample_type |= PERF_SAMPLE_RAW;
	/* Count operations, not cycles, so that a sample stands for a number of accesses. */
	pmu_set_term(&planner->pmu, "cnt_ctl", 1, &event.attr);
	vec_push(&plan->events, event);
	return 0;
}
