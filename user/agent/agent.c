#include "agent/agent.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "agent/routes.h"
#include "util/background.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/units.h"

/* Kubernetes kills us 30 s after its SIGTERM, and the last snapshot must be saved by then. */
#define LAST_NAMING_NS (20 * NS_PER_SECOND)
/* That reads /proc, which is too dear for each batch of misses. */
#define TARGETS_CHECK_NS (500 * NS_PER_MS)
#define LONGEST_BUDGET_WINDOW_NS (60 * NS_PER_SECOND)
/* The first naming is the dearest. Begun this early, it can use the first minute's CPU time. */
#define FIRST_SLICE_NS (10 * NS_PER_SECOND)

enum {
	/* Most of a wake-up's cost is cold caches, so many at once are much cheaper. */
	NAP_WHILE_BEHIND_MS = 100,
};

/* While `thread` is busy, the collector and the results are its alone. */
struct sampling {
	struct collector *collector;
	const struct cpu_budget *budget;
	struct background *thread;
	int cut_fd;		/* an eventfd, which ends its slice */
	_Atomic bool is_ending; /* the last cut is ours */

	struct tally *tally;
	bool targets_gone;
	int error;
};

struct agent {
	const struct agent_options *options;
	struct collector_options collecting;
	struct cpu_budget budget;
	struct sampling sampling;
	struct publisher *publisher;
	struct routes *routes; /* NULL without --listen */
	struct event_base *events;
	struct event *tick;
	VEC(struct event *) watches;

	struct slice published; /* the publisher has it while it has a tally */
	uint64_t slice_start_ns, interval_end_ns, end_ns;
	uint64_t early_cut_ns; /* UINT64_MAX if none is due */
	uint64_t dropped_intervals;
	bool is_cutting;
};

/* How long the publisher may take before samples are given up and /healthz says so. */
static uint64_t stall_ns(const struct agent *agent)
{
	return 2 * agent->options->interval_ns + 300 * NS_PER_SECOND;
}

/* On a thread of its own, since /proc and the sampled programs' files can keep it waiting. */
static void sample_slice(void *context)
{
	struct sampling *sampling = context;
	struct collector *collector = sampling->collector;
	struct pollfd waits[] = { { collector_fd(collector), POLLIN, 0 },
				  { sampling->cut_fd, POLLIN, 0 } };
	uint64_t checked_ns = 0;
	eventfd_t requests;

	while (!waits[1].revents) {
		if (cpu_budget_is_behind(sampling->budget, now_ns()))
			poll(&waits[1], 1, NAP_WHILE_BEHIND_MS);
		poll(waits, ARRAY_SIZE(waits), collector_timeout_ms(collector));
		sampling->error = collector_service(collector);
		if (now_ns() - checked_ns > TARGETS_CHECK_NS) {
			sampling->targets_gone = collector_targets_gone(collector);
			checked_ns = now_ns();
		}
		if (sampling->error || sampling->targets_gone)
			return;
	}
	eventfd_read(sampling->cut_fd, &requests);
	if (!sampling->is_ending)
		sampling->error = collector_cut(collector, &sampling->tally);
}

static void request_cut(struct agent *agent)
{
	agent->is_cutting = true;
	eventfd_write(agent->sampling.cut_fd, 1);
}

static struct slice take_slice(struct agent *agent)
{
	struct slice slice = { .tally = agent->sampling.tally,
			       .start_ns = agent->slice_start_ns,
			       .end_ns = now_ns(),
			       .dropped_intervals = agent->dropped_intervals };

	agent->sampling.tally = NULL;
	agent->is_cutting = false;
	agent->slice_start_ns = slice.end_ns;
	agent->early_cut_ns = UINT64_MAX;
	slice.ends_interval = slice.end_ns >= agent->interval_end_ns;
	/* Intervals keep their beat. One that ends late takes its time from the next. */
	while (agent->interval_end_ns <= slice.end_ns)
		agent->interval_end_ns += agent->options->interval_ns;
	return slice;
}

static void submit_slice(struct agent *agent)
{
	agent->published = take_slice(agent);
	publisher_submit(agent->publisher, &agent->published);
}

/* Keeps memory bounded while the publisher hangs, as on a dead network file system. */
static void drop_slice(struct agent *agent)
{
	struct slice slice = take_slice(agent);

	log_warning("dropping %s of samples: an earlier interval is still being written.",
		    format_duration(slice.end_ns - slice.start_ns).text);
	agent->dropped_intervals++;
	tally_destroy(slice.tally);
}

static void finish_slice(struct agent *agent)
{
	struct slice *slice = &agent->published;

	if (!slice->tally)
		return;
	publisher_wait(agent->publisher);
	if (agent->routes)
		routes_publish(agent->routes, slice);
	free(slice->metrics.bytes);
	profile_destroy(slice->interval);
	profile_destroy(slice->profile);
	tally_destroy(slice->tally);
	*slice = (struct slice){ 0 };
	malloc_trim(0);
}

/* While the publisher is busy the slice just grows, so a slow interval loses no sample. */
static uint64_t next_cut_ns(struct agent *agent)
{
	uint64_t for_client_ns = agent->routes
					 ? routes_next_cut_ns(agent->routes, agent->slice_start_ns)
					 : UINT64_MAX;

	if (agent->published.tally)
		return MAX(agent->slice_start_ns, agent->budget.waited_ns) + stall_ns(agent);
	return MIN(agent->interval_end_ns, MIN(agent->early_cut_ns, for_client_ns));
}

static void plan_tick(struct agent *agent)
{
	uint64_t now = now_ns();
	uint64_t due_ns = MIN(agent->is_cutting ? UINT64_MAX : next_cut_ns(agent), agent->end_ns);
	uint64_t wait_ms = howmany(MIN(due_ns - MIN(due_ns, now), stall_ns(agent)), NS_PER_MS);

	evtimer_add(agent->tick, (&(struct timeval){ wait_ms / 1000, wait_ms % 1000 * 1000 }));
}

static void on_tick(int fd, short what, void *context)
{
	struct agent *agent = context;

	(void)fd, (void)what;
	if (now_ns() >= agent->end_ns)
		event_base_loopbreak(agent->events);
	else if (!agent->is_cutting && now_ns() >= next_cut_ns(agent))
		request_cut(agent);
	plan_tick(agent);
}

static void on_sampled(int fd, short what, void *context)
{
	struct agent *agent = context;

	(void)fd, (void)what;
	background_finish(agent->sampling.thread, true);
	if (!agent->sampling.tally) {
		event_base_loopbreak(agent->events);
		return;
	}
	if (agent->published.tally)
		drop_slice(agent);
	else
		submit_slice(agent);
	background_start(agent->sampling.thread);
	plan_tick(agent);
}

static void on_published(int fd, short what, void *context)
{
	(void)fd, (void)what;
	finish_slice(context);
	plan_tick(context);
}

static void on_signal(int signal, short what, void *context)
{
	const struct agent *agent = context;

	(void)signal, (void)what;
	symbolizer_set_deadline(collector_symbolizer(agent->sampling.collector),
				now_ns() + LAST_NAMING_NS);
	event_base_loopbreak(agent->events);
}

static int watch(struct agent *agent, int fd_or_signal, short what, event_callback_fn callback)
{
	struct event *event =
		event_new(agent->events, fd_or_signal, what | EV_PERSIST, callback, agent);

	if (event)
		vec_push(&agent->watches, event);
	if (!event || event_add(event, NULL))
		return fail(-ENOMEM, "cannot add to the event loop.");
	return 0;
}

static void stop_watching(struct agent *agent)
{
	vec_each(event, &agent->watches)
		event_free(*event);
	vec_free(&agent->watches);
}

static int watch_signals(struct agent *agent)
{
	/* A client that leaves and a file size limit are errors of one write, not ends. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	int error = watch(agent, SIGINT, EV_SIGNAL, on_signal)
			    ?: watch(agent, SIGTERM, EV_SIGNAL, on_signal);

	if (error || signal(SIGHUP, SIG_IGN) == SIG_IGN) /* under nohup */
		return error;
	return watch(agent, SIGHUP, EV_SIGNAL, on_signal);
}

/* Comes first, so that a bad path or a taken port fails before any sampling. */
static int open_outputs(struct agent *agent)
{
	const struct agent_options *options = agent->options;

	agent->events = event_base_new();
	agent->tick = agent->events ? evtimer_new(agent->events, on_tick, agent) : NULL;
	if (!agent->tick)
		return fail(-ENOMEM, "cannot create the event loop.");
	int error =
		watch_signals(agent) ?: publisher_create(&options->publisher, &agent->publisher);

	if (error || !options->listen.length)
		return error;
	return routes_start(&options->listen, publisher_first_metrics(agent->publisher),
			    agent->tick, stall_ns(agent), &agent->budget, &agent->routes);
}

static int start_sampling(struct agent *agent)
{
	const struct agent_options *options = agent->options;
	struct sampling *sampling = &agent->sampling;

	sampling->cut_fd = eventfd(0, EFD_CLOEXEC);
	if (sampling->cut_fd < 0)
		return fail(-errno, "cannot create an event descriptor: %s.", strerror(errno));
	int error = collector_start(&agent->collecting, &sampling->collector)
			    ?: background_create(sample_slice, sampling, &sampling->thread);

	if (error)
		return error;
	agent->slice_start_ns = now_ns();
	agent->interval_end_ns = agent->slice_start_ns + options->interval_ns;
	agent->early_cut_ns = options->interval_ns < LONGEST_BUDGET_WINDOW_NS
				      ? UINT64_MAX
				      : agent->slice_start_ns + FIRST_SLICE_NS;
	agent->end_ns =
		options->duration_ns ? agent->slice_start_ns + options->duration_ns : UINT64_MAX;
	error = publisher_start(agent->publisher, sampling->collector);
	error = error ?: watch(agent, background_fd(sampling->thread), EV_READ, on_sampled);
	return error ?: watch(agent, publisher_fd(agent->publisher), EV_READ, on_published);
}

static void publish_now(struct agent *agent)
{
	finish_slice(agent);
	if (agent->sampling.tally)
		submit_slice(agent);
	finish_slice(agent);
}

static int publish_last(struct agent *agent)
{
	struct sampling *sampling = &agent->sampling;

	agent->budget.is_lifted = true;
	sampling->is_ending = true;
	request_cut(agent);
	background_finish(sampling->thread, true);
	if (sampling->targets_gone)
		log_note("the processes named by --pid have ended.");
	collector_stop(sampling->collector);
	publish_now(agent); /* a cut may have been under way */
	agent->interval_end_ns = now_ns();
	int error = collector_cut(sampling->collector, &sampling->tally);

	publish_now(agent);
	return sampling->error ?: error;
}

static int sample_until_stopped(struct agent *agent)
{
	const char *access =
		agent->options->listen.token_file ? " (token required)" : " (no token required)";

	log_note("sampling in intervals of %s%s%s%s",
		 format_duration(agent->options->interval_ns).text,
		 agent->routes ? "; listening on " : "",
		 agent->routes ? routes_url(agent->routes) : "", agent->routes ? access : "");
	background_start(agent->sampling.thread);
	plan_tick(agent);
	event_base_dispatch(agent->events);
	stop_watching(agent); /* a second signal ends us at once */
	return publish_last(agent);
}

int agent_run(const struct agent_options *options)
{
	uint64_t window_ns = MIN(options->interval_ns, LONGEST_BUDGET_WINDOW_NS);
	struct agent agent = {
		.options = options,
		.collecting = options->collector,
		.budget = { .window_ns = window_ns,
			    .allowed_ns = (uint64_t)(options->cpu_limit_percent / 100 *
						     (double)window_ns),
			    .lock = PTHREAD_MUTEX_INITIALIZER },
		.sampling.cut_fd = -1,
	};

	agent.sampling.budget = agent.collecting.budget = &agent.budget;
	agent.collecting.patience_ns = options->interval_ns;
	mallopt(M_ARENA_MAX, 1); /* the publisher's thread would keep a heap of its own */
	int error = open_outputs(&agent) ?: start_sampling(&agent) ?: sample_until_stopped(&agent);

	stop_watching(&agent);
	routes_stop(agent.routes);
	publisher_destroy(agent.publisher);
	background_destroy(agent.sampling.thread);
	collector_destroy(agent.sampling.collector);
	fd_drop(&agent.sampling.cut_fd);
	if (agent.tick)
		event_free(agent.tick);
	if (agent.events)
		event_base_free(agent.events);
	return error;
}
