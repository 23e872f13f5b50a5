#include "source/hardware.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "settings.h"
#include "source/pmu.h"
#include "source/spe_ring.h"

enum {
	DEFAULT_FREQUENCY_HZ = 1999,
	PEBS_DEFAULT_LATENCY = 30,
	IBS_MIN_PERIOD = 0x90,
	IBS_MIN_LATENCY = 128,
	IBS_MAX_LATENCY = 2048,
	SPE_PERIOD_STEP = 256,
	SPE_MAX_PMUS = 8,
	/* SPE takes only a period. This turns a frequency into one, for a busy core. */
	SPE_OPERATIONS_PER_SECOND = 2000000000,
};

struct planner {
	const struct machine *machine;
	const struct source_request *request;
	struct event_plan *plan;
	struct pmu pmu;
};

struct machine machine_here(void)
{
	const char *sysfs = secure_getenv("PGBPF_SYSFS");

	return (struct machine){
		.sysfs = sysfs && *sysfs ? sysfs : "/sys",
		.cpu = host_ops.identify_cpu(),
		.accepts_page_sizes = kernel_accepts_page_sizes(),
	};
}

uint32_t ibs_quirks_here(void)
{
	struct cpu_identity cpu = host_ops.identify_cpu();

	return ibs_quirks(cpu.family, cpu.model);
}

void plan_note(struct event_plan *plan, const char *format, ...)
{
	char clause[sizeof(plan->note)];
	size_t used = strlen(plan->note);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(clause, sizeof(clause), format, arguments);
	va_end(arguments);
	if (!strstr(plan->note, clause))
		snprintf(plan->note + used, sizeof(plan->note) - used, "%s%.*s", used ? "; " : "",
			 (int)sizeof(clause) - 3, clause);
}

/* Replaces the note with the cause of a failure. */
#define refuse(planner, error, ...)                                                                \
	((planner)->plan->note[0] = '\0', plan_note((planner)->plan, __VA_ARGS__), (error))

static struct planned_event event_of_pmu(const struct planner *planner, const char *name)
{
	struct planned_event event = {
		.name = name,
		.attr = { .size = sizeof(event.attr), .type = planner->pmu.type },
	};

	if (planner->pmu.cpus[0])
		cpu_set_parse(&event.cpus, planner->pmu.cpus);
	return event;
}

/* An event whose samples BPF reads. */
static struct planned_event sampler_of_pmu(const struct planner *planner, const char *name)
{
	struct planned_event event = event_of_pmu(planner, name);
	struct perf_event_attr *attr = &event.attr;

	attr->freq = !planner->plan->period;
	attr->sample_period = attr->freq ? planner->plan->frequency_hz : planner->plan->period;
	/* WEIGHT's low 32 bits are the latency in either format, and 5.10 knows only this one. */
	attr->sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
	if (planner->machine->accepts_page_sizes)
		attr->sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
	if (planner->request->physical_addresses)
		attr->sample_type |= PERF_SAMPLE_PHYS_ADDR;
	/* Batched records bypass BPF. With this, each record has an interrupt of its own. */
	attr->wakeup_events = 1;
	return event;
}

static int find_pebs_event(const struct planner *planner, const char *name,
			   struct planned_event *event)
{
	*event = sampler_of_pmu(planner, name);
	/* The exact IP. Level 3 would need a counter that mem-loads cannot use. */
	event->attr.precise_ip = 2;
	event->attr.exclude_kernel = planner->request->user_only;
	/* A precise event refuses a program that unwinds, unless it has a call chain itself. */
	if (planner->request->stacks)
		event->attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	return pmu_set_event(&planner->pmu, name, &event->attr);
}

static int plan_pebs_loads(struct planner *planner)
{
	uint32_t latency = planner->request->min_latency_cycles ?: PEBS_DEFAULT_LATENCY;
	struct planned_event loads, leader = event_of_pmu(planner, "mem-loads-aux");

	if (find_pebs_event(planner, "mem-loads", &loads))
		return -ENOENT;
	if (pmu_set_term(&planner->pmu, "ldlat", latency, &loads.attr) == -ERANGE)
		return refuse(planner, -ERANGE, "--ldlat %u is more than this PMU takes", latency);
	if (!pmu_set_event(&planner->pmu, leader.name, &leader.attr)) {
		leader.role = EVENT_LEADER;
		leader.attr.exclude_kernel = loads.attr.exclude_kernel;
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
	if (find_pebs_event(planner, "mem-stores", &stores))
		plan_note(planner->plan, "stores are not sampled: %s has no mem-stores event",
			  planner->pmu.name);
	else
		vec_push(&planner->plan->events, stores);
	return 0;
}

static int plan_pebs(struct planner *planner)
{
	static const char *const names[] = { "cpu", "cpu_core", "cpu_atom", "cpu_lowpower" };
	bool has_pmu = false;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (pmu_find(planner->machine->sysfs, names[i], &planner->pmu))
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
	return 0;
}

/* Most kernels refuse every exclude_* bit for IBS, so BPF does the filtering for --user-only. */
static int plan_ibs(struct planner *planner)
{
	struct event_plan *plan = planner->plan;

	if (pmu_find(planner->machine->sysfs, "ibs_op", &planner->pmu))
		return refuse(planner, -ENOENT, "the kernel lists no ibs_op PMU");
	if (plan->period && plan->period < IBS_MIN_PERIOD)
		return refuse(planner, -ERANGE, "IBS needs a --period of at least %d",
			      IBS_MIN_PERIOD);
	plan->period &= ~0xfULL;
	struct planned_event event = sampler_of_pmu(planner, "ibs_op");
	int error = set_ibs_latency(planner, &event.attr);

	if (error)
		return error;
	event.attr.sample_type |= PERF_SAMPLE_RAW;
	/* Count operations, not cycles, so that a sample stands for a number of accesses. */
	pmu_set_term(&planner->pmu, "cnt_ctl", 1, &event.attr);
	vec_push(&plan->events, event);
	return 0;
}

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
	uint64_t period = plan->period ?: SPE_OPERATIONS_PER_SECOND / plan->frequency_hz;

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

static int plan_spe(struct planner *planner)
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
	if (planner->request->stacks)
		plan_note(planner->plan, "SPE records no stacks");
	return 0;
}

int plan_hardware_events(const struct machine *machine, enum source source,
			 const struct source_request *request, struct event_plan *plan)
{
	struct planner planner = { .machine = machine, .request = request, .plan = plan };
	int error;

	*plan = (struct event_plan){
		.source = source,
		.unit = UNIT_ACCESSES,
		.period = request->period,
		.frequency_hz = request->period ? 0 : request->frequency_hz ?: DEFAULT_FREQUENCY_HZ,
	};
	if (source == SOURCE_PEBS)
		error = plan_pebs(&planner);
	else
		error = source == SOURCE_IBS ? plan_ibs(&planner) : plan_spe(&planner);
	if (error)
		vec_free(&plan->events);
	return error;
}
