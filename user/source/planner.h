/* What the plans of all PMUs are made with. Each PMU has a plan_*.c. */
#pragma once

#include "source/events.h"
#include "source/machine.h"
#include "source/pmu.h"

enum {
	/* Turns a frequency into a period, for a busy core. */
	OPERATIONS_PER_SECOND = 2000000000,
	IBS_MIN_PERIOD = 0x90,
};

struct planner {
	const struct machine *machine;
	const struct source_request *request;
	struct event_plan *plan;
	struct pmu pmu; /* whose events are being planned */
};

/* Replaces the note with the cause of a failure. */
#define refuse(planner, error, ...)                                                                \
	((planner)->plan->note[0] = '\0', plan_note((planner)->plan, __VA_ARGS__), (error))

struct planned_event event_of_pmu(const struct planner *planner, const char *name);
/* An event whose samples BPF reads. A busy core has about `per_second` of what it counts. */
struct planned_event sampler_of_pmu(const struct planner *planner, const char *name,
				    uint64_t per_second);
/* Marks an event whose period does not compare with that of the loads. */
void event_set_stores(struct planned_event *event);

/* Each returns 0, or -errno with the cause in the note. */
int plan_pebs(struct planner *planner);
int plan_ibs(struct planner *planner);
int plan_spe(struct planner *planner);
int plan_marked(struct planner *planner);

/* POWER's PMU has the name and the events of Intel's. */
bool pmu_marks_instructions(const struct pmu *pmu);
