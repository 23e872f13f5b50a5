/* The events of the sources that are memory PMUs, planned from what sysfs says. */
#pragma once

#include "source/events.h"
#include "source/machine.h"

enum {
	DEFAULT_PMU_HZ = 1999,
	PEBS_LOWEST_LATENCY = 3,
};

struct hardware_source {
	enum source source;
	enum cpu_vendor vendor;
	const char *needs;
	const char *absent; /* the likely cause, on a machine of its vendor's */
};

/* By its place in the order in which `auto` tries them; NULL past the last. */
const struct hardware_source *hardware_source_at(size_t index);

/*
 * Plans `source`, which must be a hardware source, and notes what it has to do without. On failure
 * the plan has no events and its note gives the cause: -ENOENT if the machine lacks that PMU.
 */
int plan_hardware_events(const struct machine *machine, enum source source,
			 const struct source_request *request, struct event_plan *plan);
