/* Has the runtimes of sampled processes read on a thread of their own, so that no drain waits. */
#pragma once

#include "collect/sink.h"
#include "symbolize/runtime_watch.h"

/* A zeroed one does nothing. It must not move. */
struct runtimes {
	struct runtime_watch watch;
	const struct collector_options *options;
	struct background *thread;
	uint64_t rested_ns; /* the thread does not start before this */
};

/* Also gives the sink its watch. 0, or -errno once logged. */
int runtimes_start(struct runtimes *runtimes, struct sink *sink, struct runtime_client *client);
void runtimes_deinit(struct runtimes *runtimes);
void runtimes_service(struct runtimes *runtimes);
/* When the next service is wanted, or UINT64_MAX. */
uint64_t runtimes_due_ns(struct runtimes *runtimes);
