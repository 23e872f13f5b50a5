/* A plan of the perf events that a source needs. The collector opens it on each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "profile/profile.h"
#include "util/cpus.h"

/* What the user asked for. 0 leaves the choice to the source. */
struct source_request {
	enum source source;
	uint32_t frequency_hz;
	uint64_t period;
	uint32_t min_latency_cycles;
	bool user_only, stacks, physical_addresses;
	bool own_walk; /* take no page size from the kernel */
	bool adds_pmu; /* with SOURCE_AUTO: beside the timer, if one works */
};

enum event_role {
	EVENT_SAMPLER, /* runs the source's BPF program */
	EVENT_LEADER,  /* only leads a group, which the next event of the plan joins */
	EVENT_TRACE,   /* writes SPE records to an AUX buffer */
};

struct planned_event {
	const char *name; /* static, for messages */
	struct perf_event_attr attr;
	enum event_role role;
	struct cpu_set cpus; /* empty for all */
	bool counts_stores;  /* and nothing else. The plan can do without it */
};

struct event_plan {
	enum source source;
	enum unit unit;
	uint32_t frequency_hz;
	uint64_t period;
	VEC(struct planned_event) events;
	bool takes_turns; /* its two events share one counter */
	char note[256];	  /* what it has to do without, and why; may be empty */
};

/* What a run samples. */
struct sampling_plan {
	struct event_plan main;	  /* its unit is the run's, and its note speaks for both */
	struct event_plan beside; /* a PMU's, beside the timer; with none, its source is 0 */
};

/* The plan of its PMU, or NULL. */
static inline const struct event_plan *plan_of_pmu(const struct sampling_plan *plan)
{
	if (plan->beside.source)
		return &plan->beside;
	return plan->main.unit == UNIT_ACCESSES ? &plan->main : NULL;
}

/* Goes on with the timer alone. `cause` takes the place of the note. */
void plan_drop_beside(struct sampling_plan *plan, const char *cause);
void plan_deinit(struct sampling_plan *plan);

/* Plans `timer` or `faults`. Asks for the kernel's page sizes if it knows those sample bits. */
void plan_software_events(const struct source_request *request, struct event_plan *plan);

/* Adds a clause to the plan's note, unless it is there already. */
void plan_note(struct event_plan *plan, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * A descriptor for `attr` on all tasks of one CPU, or on this thread if `cpu` is -1; or -errno.
 * `leader_fd` may be -1.
 */
int event_open(const struct perf_event_attr *attr, int cpu, int leader_fd);
/* Whether the kernel accepts PERF_SAMPLE_DATA_PAGE_SIZE. It may still leave the field unfilled. */
bool kernel_accepts_page_sizes(void);
/* On each CPU; 0 if unknown. The kernel lowers it when a PMU's interrupts take long. */
uint64_t most_samples_per_second(void);
