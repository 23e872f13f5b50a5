/* What the choice of a PMU's events depends on. */
#pragma once

#include "arch/host.h"

struct machine {
	const char *sysfs; /* where it is mounted */
	struct cpu_identity cpu;
	bool accepts_page_sizes;
	bool has_tickless_cpus; /* nohz_full */
	uint32_t most_hz;	/* of samples, as the kernel allows; 0 if unknown */
};

/* This machine. PGBPF_SYSFS names another place for its sysfs. */
struct machine machine_here(void);
/* enum ibs_quirk, for this machine. */
uint32_t ibs_quirks_here(void);
