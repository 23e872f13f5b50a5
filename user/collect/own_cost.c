#include "collect/own_cost.h"

#include <string.h>

#include "util/clock.h"
#include "util/file.h"

uint64_t own_cpu_ns(void *context)
{
	struct own_cost *cost = context;

	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) + symbolizer_cpu_ns(cost->symbolizer) +
	       cost->bpf_ns;
}

static uint64_t bytes_of_maps(const struct sampler *sampler)
{
	const struct bpf_map *map;
	uint64_t bytes = 0;
	char info[1024];

	bpf_object__for_each_map(map, sampler->bpf->obj)
	{
		const char *line = file_read_text(info, sizeof(info), "/proc/self/fdinfo/%d",
						  bpf_map__fd(map)) < 0
					   ? NULL
					   : strstr(info, "memlock:");

		bytes += line ? strtoull(line + strlen("memlock:"), NULL, 10) : 0;
	}
	return bytes;
}

void own_cost_add_to(struct own_cost *cost, struct profile_run *run)
{
	uint64_t cpu_ns = own_cpu_ns(cost);

	cost->map_bytes = cost->map_bytes ?: bytes_of_maps(cost->sampler);
	run->own_peak_bytes = cost->map_bytes + symbolizer_peak_bytes(cost->symbolizer);
	/* Another thread may be replacing a worker, whose time then shows a little later. */
	if (cpu_ns > cost->accounted_cpu_ns) {
		run->own_cpu_ns += cpu_ns - cost->accounted_cpu_ns;
		cost->accounted_cpu_ns = cpu_ns;
	}
}
