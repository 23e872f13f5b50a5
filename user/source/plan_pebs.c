/* Intel's PEBS: an event for loads and one for stores, on each kind of core. */
#include <errno.h>

#include "source/planner.h"

enum {
	PEBS_DEFAULT_LATENCY = 30,
	/* Guesses, for a busy core. The PMU times only some loads, and counts every store. */
	TIMED_LOADS_PER_SECOND = 4000000,
	STORES_PER_SECOND = 400000000,
};

static int find_pebs_event(const struct planner *planner, const char *name, uint64_t per_second,
			   struct planned_event *event)
{
	*event = sampler_of_pmu(planner, name, per_second);
	/* The exact IP. Level 3 would need a counter that mem-loads cannot use. */
	event->attr.precise_ip = 2;
	event->attr.exclude_kernel = planner->request->user_only;
	event->attr.exclude_guest = 1;
	return pmu_set_event(&planner->pmu, name, &event->attr);
}

static int plan_pebs_loads(struct planner *planner)
{
	uint32_t latency = planner->request->min_latency_cycles ?: PEBS_DEFAULT_LATENCY;
	struct planned_event loads, leader = event_of_pmu(planner, "mem-loads-aux");

	if (find_pebs_event(planner, "mem-loads", TIMED_LOADS_PER_SECOND, &loads))
		return -ENOENT;
	if (pmu_set_term(&planner->pmu, "ldlat", latency, &loads.attr) == -ERANGE)
		return refuse(planner, -ERANGE, "--ldlat %u is more than this PMU takes", latency);
	if (!pmu_set_event(&planner->pmu, leader.name, &leader.attr)) {
		leader.role = EVENT_LEADER;
		leader.attr.exclude_kernel = loads.attr.exclude_kernel;
		leader.attr.exclude_guest = 1;
		vec_push(&planner->plan->events, leader);
	}
	vec_push(&planner->plan->events, loads);
	return 0;
}

static int plan_pebs_pmu(struct planner *planner)
{
	struct planned_event stores;

	if (pmu_capability(&planner->pmu, "max_precise", 2) < 2)
		return -ENOENT;
	int error = plan_pebs_loads(planner);

	if (error)
		return error;
	if (find_pebs_event(planner, "mem-stores", STORES_PER_SECOND, &stores)) {
		plan_note(planner->plan, "stores are not sampled: %s has no mem-stores event",
			  planner->pmu.name);
		return 0;
	}
	event_set_stores(&stores);
	vec_push(&planner->plan->events, stores);
	return 0;
}

int plan_pebs(struct planner *planner)
{
	static const char *const names[] = { "cpu", "cpu_core", "cpu_atom", "cpu_lowpower" };
	bool has_pmu = false;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (pmu_find(planner->machine->sysfs, names[i], &planner->pmu) ||
		    pmu_marks_instructions(&planner->pmu))
			continue;
		int error = plan_pebs_pmu(planner);

		if (error == -ENOENT)
			plan_note(planner->plan, "the CPUs of %s cannot sample loads", names[i]);
		else if (error)
			return error;
		has_pmu = true;
	}
	if (planner->plan->events.count)
		return 0;
	return refuse(planner, -ENOENT, "%s",
		      has_pmu ? "the CPU's PMU has no precise mem-loads event"
			      : "the kernel lists no PMU for the CPU");
}
