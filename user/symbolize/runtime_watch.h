/*
 * Decides when to look for a runtime in each sampled process, and in which of its files. Only the
 * sampling thread uses it.
 */
#pragma once

#include "process/tracker.h"
#include "symbolize/runtime_client.h"

struct runtime_watch {
	struct runtime_client *client;
	struct tracker *tracker;
	uint64_t least_age_ns; /* a younger process is likely to end before it has repaid a look */
	struct table processes;
	uint64_t due_ns, swept_ns; /* the first is UINT64_MAX while no look is planned */
};

void runtime_watch_init(struct runtime_watch *watch, struct runtime_client *client,
			struct tracker *tracker, uint64_t least_age_ns);
/* Also for a zeroed one. */
void runtime_watch_deinit(struct runtime_watch *watch);
/* It was sampled. NULL before the tracker has met it; else valid until the next service. */
struct runtime_process *runtime_watch_notice(struct runtime_watch *watch,
					     const struct process *process);
/* Hands the client those that are due, and forgets those that have ended. */
void runtime_watch_service(struct runtime_watch *watch);
