#include "collect/pmu_time.h"

#include <unistd.h>

void pmu_time_read(int fd, struct pmu_time *last, struct pmu_time *sum)
{
	struct {
		uint64_t count;
		struct pmu_time time;
	} now;

	if (read(fd, &now, sizeof(now)) != sizeof(now))
		return;
	sum->enabled_ns += now.time.enabled_ns - last->enabled_ns;
	sum->running_ns += now.time.running_ns - last->running_ns;
	*last = now.time;
}

double pmu_time_scale(struct pmu_time time)
{
	return time.running_ns && time.running_ns < time.enabled_ns
		       ? (double)time.enabled_ns / (double)time.running_ns
		       : 1;
}
