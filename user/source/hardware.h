/* The events of the sources `pebs`, `ibs` and `spe`, planned from what sysfs says. */
#pragma once

#include "arch/host.h"
#include "source/events.h"

struct machine {
	const char *sysfs; /* where it is mounted */
	struct cpu_identity cpu;
	bool accepts_page_sizes;
};

/* This machine. PGBPF_SYSFS names another place for its sysfs. */
struct machine machine_here(void);
/* enum ibs_quirk, for this machine. */
uint32_t ibs_quirks_here(void);

/*
 * Plans `source`, which must be a hardware source, and notes what it has to do without. On failure
 * the plan has no events and its note gives the cause: -ENOENT if the machine lacks that PMU.
 */
int plan_hardware_events(const struct machine *machine, enum source source,
			 const struct source_request *request, struct event_plan *plan);

/* Adds a clause to the plan's note, unless it is there already. */
void plan_note(struct event_plan *plan, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
