#include "source/planner.h"

#include <sys/param.h>

#include "settings.h"

struct planned_event event_of_pmu(const struct planner *planner, const char *name)
{
	struct planned_event event = {
		.name = name,
		.attr = { .size = sizeof(event.attr), .type = planner->pmu.type },
	};

	if (planner->pmu.cpus[0])
		cpu_set_parse(&event.cpus, planner->pmu.cpus);
	return event;
}

static void set_rate(const struct planner *planner, uint64_t per_second,
		     struct perf_event_attr *attr)
{
	struct event_plan *plan = planner->plan;

	attr->freq = !plan->period && !planner->machine->has_tickless_cpus;
	attr->sample_period = attr->freq ? plan->frequency_hz : plan->period;
	if (attr->freq || !plan->frequency_hz)
		return;
	/* An event with a frequency would restart the tick on each of those CPUs. */
	attr->sample_period = MAX(per_second / plan->frequency_hz & ~0xfULL, IBS_MIN_PERIOD);
	plan_note(plan, "the PMU's period is fixed, for nohz_full");
}

struct planned_event sampler_of_pmu(const struct planner *planner, const char *name,
				    uint64_t per_second)
{
	struct planned_event event = event_of_pmu(planner, name);
	struct perf_event_attr *attr = &event.attr;

	set_rate(planner, per_second, attr);
	/* WEIGHT's low 32 bits are the latency in either format, and 5.10 knows only this one. */
	attr->sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
	if (planner->machine->accepts_page_sizes)
		attr->sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
	if (planner->request->physical_addresses)
		attr->sample_type |= PERF_SAMPLE_PHYS_ADDR;
	/*
	 * The kernel takes this chain with the interrupt's own registers. A precise event refuses
	 * a program that unwinds without it, and those that IBS passes on do not fit each other.
	 */
	if (planner->request->stacks)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	/* Batched records bypass BPF. With this, each record has an interrupt of its own. */
	attr->wakeup_events = 1;
	/* These show whether it had to share the PMU. */
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	return event;
}

void event_set_stores(struct planned_event *event)
{
	event->counts_stores = true;
	event->attr.clockid = STORE_EVENT_TAG;
	event->attr.read_format = 0;
}
