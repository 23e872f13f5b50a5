/* What the agent serves: /healthz to all, /metrics and /debug/pprof/profile to holders of its
 * token. */
#pragma once

#include "agent/http.h"
#include "agent/publisher.h"
#include "util/cpu_budget.h"

struct routes;

/*
 * Takes `metrics`. `replan` is made active when routes_next_cut_ns() may have changed. The agent
 * counts as unhealthy once no interval has ended for `stall_ns`, unless that is the wait for
 * `budget`. 0, or -errno once logged.
 */
int routes_start(const struct listen_address *address, struct document metrics,
		 struct event *replan, uint64_t stall_ns, const struct cpu_budget *budget,
		 struct routes **result);
void routes_stop(struct routes *routes);
const char *routes_url(const struct routes *routes);

/* When a client needs the slice that began at `slice_start_ns` to end; UINT64_MAX if none does. */
uint64_t routes_next_cut_ns(struct routes *routes, uint64_t slice_start_ns);
/* Answers the clients that waited for this slice, and takes what it will serve. */
void routes_publish(struct routes *routes, struct slice *slice);
