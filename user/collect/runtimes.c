#include "collect/runtimes.h"

#include <sys/param.h>

#include "util/background.h"
#include "util/clock.h"

/* Of a process before it is looked at, and of the thread between its turns. */
#define SHORT_RUN_PAUSE_NS (20 * NS_PER_MS)
#define LONG_RUN_PAUSE_NS (2 * NS_PER_SECOND)

static uint64_t pause_ns(const struct runtimes *runtimes)
{
	return runtimes->options->runs_long ? LONG_RUN_PAUSE_NS : SHORT_RUN_PAUSE_NS;
}

static void serve(void *context)
{
	struct runtimes *runtimes = context;
	struct worker_link *worker = &runtimes->watch.client->worker;
	uint64_t before_ns = worker_link_job_cpu_ns(worker);

	runtime_client_serve(runtimes->watch.client);
	cpu_budget_charge(runtimes->options->budget, WORK_RUNTIMES, now_ns(),
			  MAX(worker_link_job_cpu_ns(worker), before_ns) - before_ns);
}

int runtimes_start(struct runtimes *runtimes, struct sink *sink, struct runtime_client *client)
{
	runtimes->options = sink->options;
	runtime_watch_init(&runtimes->watch, client, sink->tracker, pause_ns(runtimes));
	sink->runtimes = &runtimes->watch;
	return background_create(serve, runtimes, &runtimes->thread);
}

void runtimes_deinit(struct runtimes *runtimes)
{
	background_destroy(runtimes->thread);
	runtime_watch_deinit(&runtimes->watch);
}

void runtimes_service(struct runtimes *runtimes)
{
	if (!runtimes->thread)
		return;
	uint64_t now = now_ns();

	runtime_watch_service(&runtimes->watch);
	background_finish(runtimes->thread, false);
	if (now < runtimes->rested_ns || !runtime_client_has_work(runtimes->watch.client))
		return;
	runtimes->rested_ns = now + pause_ns(runtimes);
	if (!background_is_busy(runtimes->thread) &&
	    cpu_budget_allows(runtimes->options->budget, WORK_RUNTIMES, now))
		background_start(runtimes->thread);
}

/* In a long run, the next miss or drain is soon enough. */
uint64_t runtimes_due_ns(struct runtimes *runtimes)
{
	if (!runtimes->thread || runtimes->options->runs_long)
		return UINT64_MAX;
	return MIN(runtimes->watch.due_ns, runtime_client_has_work(runtimes->watch.client)
						   ? runtimes->rested_ns
						   : UINT64_MAX);
}
