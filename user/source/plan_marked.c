/* POWER's marked instructions: the core picks a load or a store at random, and follows it. */
#include <errno.h>

#include "source/planner.h"

enum {
	MARKED_PER_SECOND = 10000000, /* a guess, for a busy core */
};

bool pmu_marks_instructions(const struct pmu *pmu)
{
	return !pmu_set_term(pmu, "mark", 1, &(struct perf_event_attr){ 0 });
}

static int find_marked_event(const struct planner *planner, const char *name,
			     struct planned_event *event)
{
	*event = sampler_of_pmu(planner, name, MARKED_PER_SECOND);
	/* The registers are the interrupt's. Only so is the instruction's own address read. */
	event->attr.sample_type |= PERF_SAMPLE_IP;
	event->attr.exclude_kernel = planner->request->user_only;
	event->attr.exclude_hv = 1;
	event->attr.exclude_guest = 1;
	return pmu_set_event(&planner->pmu, name, &event->attr);
}

int plan_marked(struct planner *planner)
{
	struct planned_event loads, stores;

	if (pmu_find(planner->machine->sysfs, "cpu", &planner->pmu) ||
	    !pmu_marks_instructions(&planner->pmu))
		return refuse(planner, -ENOENT, "the kernel lists no PMU that marks instructions");
	if (find_marked_event(planner, "mem-loads", &loads))
		return refuse(planner, -ENOENT, "the CPU's PMU has no mem-loads event");
	if (planner->request->min_latency_cycles)
		return refuse(planner, -ERANGE, "POWER's PMU cannot pick loads by --ldlat");
	vec_push(&planner->plan->events, loads);
	if (find_marked_event(planner, "mem-stores", &stores)) {
		plan_note(planner->plan, "stores are not sampled: cpu has no mem-stores event");
		return 0;
	}
	event_set_stores(&stores);
	vec_push(&planner->plan->events, stores);
	planner->plan->takes_turns = true;
	plan_note(planner->plan, "loads and stores take turns on one counter");
	return 0;
}
