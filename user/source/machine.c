#include "source/machine.h"

#include <stdlib.h>

#include "ibs.h"
#include "source/events.h"
#include "util/file.h"
#include "util/scope.h"

static bool has_tickless_cpus(const char *sysfs)
{
	scoped_free char *path = str_format("%s/devices/system/cpu/nohz_full", sysfs);
	struct cpu_set cpus;

	return !cpu_set_read(&cpus, path) && cpu_set_count(&cpus);
}

struct machine machine_here(void)
{
	const char *named = secure_getenv("PGBPF_SYSFS"), *sysfs = named && *named ? named : "/sys";

	return (struct machine){
		.sysfs = sysfs,
		.cpu = host_ops.identify_cpu(),
		.accepts_page_sizes = kernel_accepts_page_sizes(),
		.has_tickless_cpus = has_tickless_cpus(sysfs),
		.most_hz = most_samples_per_second(),
	};
}

uint32_t ibs_quirks_here(void)
{
	struct cpu_identity cpu = host_ops.identify_cpu();

	return ibs_quirks(cpu.family, cpu.model);
}
