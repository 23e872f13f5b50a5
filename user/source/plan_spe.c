/* Arm's SPE: a trace for each kind of core, and events that tell who runs. */
#include <errno.h>
#include <stdio.h>

#include "settings.h"
#include "source/planner.h"
#include "source/spe_ring.h"

enum {
	SPE_PERIOD_STEP = 256,
	SPE_MAX_PMUS = 8,
};

static int plan_spe_pmu(struct planner *planner)
{
	static const char *const switches[] = { "ts_enable", "load_filter", "store_filter" };
	const struct source_request *request = planner->request;
	struct planned_event event = event_of_pmu(planner, "arm_spe");

	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (pmu_set_term(&planner->pmu, switches[i], 1, &event.attr))
			return refuse(planner, -EINVAL, "%s lacks %s", planner->pmu.name,
				      switches[i]);
	/* Without jitter, a loop can fall into step with the period. */
	pmu_set_term(&planner->pmu, "jitter", 1, &event.attr);
	pmu_set_term(&planner->pmu, "pa_enable", request->physical_addresses, &event.attr);
	if (pmu_set_term(&planner->pmu, "min_latency", request->min_latency_cycles, &event.attr) ==
	    -ERANGE)
		return refuse(planner, -ERANGE, "--ldlat %u is more than SPE takes",
			      request->min_latency_cycles);
	event.attr.exclude_kernel = request->user_only;
	event.attr.sample_type = SPE_RING_SAMPLE_TYPE;
	event.attr.sample_id_all = 1;
	event.role = EVENT_TRACE;
	vec_push(&planner->plan->events, event);
	return 0;
}

static void set_spe_period(struct event_plan *plan, uint64_t shortest)
{
	uint64_t period = plan->period ?: OPERATIONS_PER_SECOND / plan->frequency_hz;

	if (period < shortest) {
		period = shortest;
		plan_note(plan, "the period is %llu, the shortest for this SPE",
			  (unsigned long long)shortest);
	}
	plan->period = (period < UINT32_MAX ? period : UINT32_MAX) & ~(SPE_PERIOD_STEP - 1ULL);
	plan->frequency_hz = 0;
	vec_each(event, &plan->events)
		event->attr.sample_period = plan->period;
}

/* BPF notes who runs, at each switch and a slow tick. */
static void plan_turns(struct event_plan *plan)
{
	struct planned_event event = {
		.name = "context-switches",
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
			  .sample_period = 1 },
	};

	vec_push(&plan->events, event);
	event.name = "cpu-clock";
	event.attr.config = PERF_COUNT_SW_CPU_CLOCK;
	event.attr.sample_period = TRACED_TICK_NS;
	event.attr.exclude_idle = 1;
	vec_push(&plan->events, event);
}

int plan_spe(struct planner *planner)
{
	int64_t shortest = SPE_PERIOD_STEP;
	char name[sizeof(planner->pmu.name)];

	for (int i = 0; i < SPE_MAX_PMUS; i++) {
		snprintf(name, sizeof(name), "arm_spe_%d", i);
		if (pmu_find(planner->machine->sysfs, name, &planner->pmu))
			continue;
		int64_t interval = pmu_capability(&planner->pmu, "min_interval", 0);
		int error = plan_spe_pmu(planner);

		if (error)
			return error;
		shortest = interval > shortest ? interval : shortest;
	}
	if (!planner->plan->events.count)
		return refuse(planner, -ENOENT, "the kernel lists no arm_spe PMU");
	set_spe_period(planner->plan, shortest);
	plan_turns(planner->plan);
	if (planner->request->stacks && planner->request->source == SOURCE_SPE)
		plan_note(planner->plan, "SPE records no stacks");
	return 0;
}
