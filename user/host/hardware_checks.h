/* `pgbpf doctor --hardware`: whether the PMU says of planted loads what is true of them. */
#pragma once

#include "host/planted_loads.h"
#include "output/checkup.h"

/* Its details hold no name, path, pid or address of this machine's. Free it by checkup_deinit(). */
void hardware_checks_run(struct checkup *checkup);
/* Adds a check for each planted answer. `tells_hitm` is false where the CPU is known not to. */
void hardware_checks_judge(struct checkup *checkup, const struct planted_results *results,
			   bool tells_hitm);
