/* The perf events of each CPU, as CPUs come and go. */
#pragma once

#include "collect/following.h"
#include "collect/pmu_time.h"
#include "collect/spe_cpu.h"
#include "source/events.h"

struct open_event {
	int fd;
	bool is_timed; /* it tells how long it had the PMU */
	struct pmu_time time;
};

typedef VEC(struct open_event) event_list;

struct cpu_events {
	uint64_t enabled_ns; /* of the event of its ring of announcements, when we last looked */
	event_list samplers, beside;
	struct spe_cpu spe;
	bool warned;
};

struct machine_events {
	struct sampling_plan *plan;
	const struct cpu_set *sampled_cpus; /* empty for all; announcements come from all */
	int program_fd, beside_program_fd, epoll_fd;
	bool sampling;
	unsigned int cpu_count; /* the possible ones */
	struct cpu_events *cpus;
	struct following following;
};

/*
 * Opens the events of all online CPUs, without starting to sample. 0, or -errno once logged. A PMU
 * beside the timer that does not open is dropped from the plan.
 */
int machine_events_open(struct machine_events *events);
void machine_events_close(struct machine_events *events);
void machine_events_set_sampling(struct machine_events *events, bool sampling);
/* Opens them anew on CPUs that came online: going offline stops a CPU's events for good. */
void machine_events_follow_hotplug(struct machine_events *events, struct tracker *tracker);
unsigned int machine_events_sampled_cpus(const struct machine_events *events);
/* Of all CPUs, since the last call. */
struct pmu_time machine_events_pmu_time(struct machine_events *events);
