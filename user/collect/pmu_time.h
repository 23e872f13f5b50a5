/* Two users of a PMU take turns, and only their events' clocks show it. */
#pragma once

#include <stdint.h>

/* Of one event or a sum of them. */
struct pmu_time {
	uint64_t enabled_ns, running_ns;
};

/* Adds what an event's clocks have gained since `last`. Its read format is of those two. */
void pmu_time_read(int fd, struct pmu_time *last, struct pmu_time *sum);
/* What weights must be multiplied by, for the turns that were another's. At least 1. */
double pmu_time_scale(struct pmu_time time);
