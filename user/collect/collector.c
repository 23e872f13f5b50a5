#include "collect/collector_internal.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "collect/machine.h"
#include "collect/privileges.h"
#include "collect/sizing.h"
#include "collect/targets.h"
#include "source/selection.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

#define SHORTEST_EARLY_DRAIN_NS (50 * NS_PER_MS)
/* A record can wait in the ring behind another that is not yet complete. */
#define STRAGGLER_NS (100 * NS_PER_MS)
#define LONGEST_MISS_NS (15 * NS_PER_SECOND)
#define UNSHARED_PERCENT 95

static int open_events(struct collector *collector)
{
	struct machine_events *events = &collector->events;

	events->plan = &collector->plan;
	events->sampled_cpus = &collector->sink.options->targets.cpus;
	events->program_fd =
		bpf_program__fd(sampler_program(&collector->sampler, collector->plan.main.source));
	if (collector->plan.beside.source)
		events->beside_program_fd = bpf_program__fd(
			sampler_program(&collector->sampler, collector->plan.beside.source));
	events->cpu_count = libbpf_num_possible_cpus();
	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return ring_open(&collector->ring) ?: machine_events_open(events);
}

static void begin_interval(struct collector *collector, uint64_t start_ns)
{
	const struct event_plan *plan = &collector->plan.main, *beside = &collector->plan.beside;

	collector->sink.tally = tally_create(collector->sink.tracker);
	tally_watch_runtimes(collector->sink.tally, collector->sink.runtimes);
	collector->interval_start_ns = start_ns;
	struct profile *profile = tally_profile(collector->sink.tally);
	struct profile_run *run = tally_run(collector->sink.tally);

	machine_describe(profile, run, collector->sink.options->host);
	collector->sampler.bpf->bss->thp_is_always =
		same_text(profile_text(profile, run->thp_enabled), "always");
	run->source = plan->source;
	run->unit = plan->unit;
	run->frequency_hz = plan->frequency_hz;
	run->period = plan->period;
	run->pmu =
		(struct pmu_run){ beside->source, beside->frequency_hz, .period = beside->period };
	run->source_note = plan->note[0] ? profile_name(profile, plan->note) : 0;
	run->start_unix_ns = clock_ns(CLOCK_REALTIME) - (now_ns() - start_ns);
}

static int load_programs(struct collector *collector, struct load_options *fixed)
{
	const struct collector_options *options = collector->sink.options;
	char unshown[512];

	if (collector->plan.beside.source) {
		log_capture_errors(unshown, sizeof(unshown));
		int error = sizing_load(options, &collector->plan, fixed, &collector->sampler);

		log_capture_errors(NULL, 0);
		if (!error)
			return 0;
		log_debug("with the PMU: %s", unshown);
		sampler_unload(&collector->sampler);
		plan_drop_beside(&collector->plan,
				 "the PMU's BPF program does not load; --verbose says why");
	}
	return sizing_load(options, &collector->plan, fixed, &collector->sampler);
}

static int prepare(struct collector *collector)
{
	const struct collector_options *options = collector->sink.options;
	const char *problem = privileges_problem();
	struct load_options fixed = { 0 };
	int error = targets_prepare(&options->targets, &fixed);

	if (error || problem)
		return error ?: fail(-EPERM, "%s", problem);
	/* Each CPU takes a few, and each binary one or two. */
	file_allow_many_descriptors();
	error = source_choose(&options->source, &collector->plan);
	error = error ?: load_programs(collector, &fixed);
	error = error ?: open_events(collector);
	return error
		       ?: targets_install(&options->targets, &collector->sampler,
					  &collector->events.following);
}

static int start_recipes(struct collector *collector)
{
	enum skid skid =
		collector->sampler.bpf->rodata->options.timer_is_exact ? SKID_NONE : SKID_NEXT;

	int error = recipe_store_load(&collector->recipe_store, &collector->sampler, skid);

	return error
		       ?: recipe_misses_create(&collector->sink,
					       symbolizer_recipes(collector->symbolizer), skid,
					       collector->events.epoll_fd, &collector->ring.misses);
}

/* Threads start here, so that they have no more capabilities than we keep. */
static int start_parts(struct collector *collector)
{
	const struct collector_options *options = collector->sink.options;
	struct symbolizer_options naming = {
		.debug_dirs = options->debug_dirs,
		.debug_dir_count = options->debug_dir_count,
		.debuginfod = options->debuginfod,
		.reads_headers = collector->plan.main.source == SOURCE_TIMER,
		.runs_long = options->runs_long,
		.budget = options->budget,
		.patience_ns = options->patience_ns,
		.read_kernel = sampler_read_kernel,
		.ask_symbols = sampler_ask_symbols,
		.set_object_rule = sampler_set_object_rule,
		.context = &collector->sampler,
	};

	privileges_drop_unneeded();
	collector->sink.tracker = tracker_create(true);
	if (options->runs_long)
		following_limit(&collector->events.following, collector->sink.tracker,
				collector->plan.main.frequency_hz);
	tracker_on_forgetting(collector->sink.tracker, ring_await_process, &collector->sampler);
	collector->spe = spe_collector_create(&collector->events, &collector->sink);
	collector->symbolizer = symbolizer_create(&naming);
	collector->cost = (struct own_cost){ .sampler = &collector->sampler,
					     .symbolizer = collector->symbolizer };
	if (options->budget) {
		options->budget->allowed_ns =
			options->budget->allowed_ns
				?: sizing_budget_ns(options, &collector->plan.main);
		options->budget->used_ns = own_cpu_ns;
		options->budget->context = &collector->cost;
	}
	int error = collector->plan.main.source == SOURCE_TIMER ? start_recipes(collector) : 0;

	if (!error)
		error = runtimes_start(&collector->runtimes, &collector->sink,
				       symbolizer_runtimes(collector->symbolizer));
	if (!error && options->source.stacks)
		error = stack_misses_create(&collector->sink, collector->ring.misses,
					    symbolizer_unwinding(collector->symbolizer),
					    collector->events.epoll_fd, &collector->ring.stacks);
	if (!error && (options->targets.command_pid || options->targets.pids.count))
		error = surveyor_start(&collector->surveyor);
	return error;
}

int collector_start(const struct collector_options *options, struct collector **result)
{
	struct collector *collector = mem_alloc(1, sizeof(*collector));

	collector->sink =
		(struct sink){ .options = options, .sampler = &collector->sampler, .pmu_scale = 1 };
	collector->ring =
		(struct ring_reader){ .sink = &collector->sink, .events = &collector->events };
	collector->events.epoll_fd = -1;
	int error = prepare(collector) ?: start_parts(collector);

	if (error) {
		collector_destroy(collector);
		return error;
	}
	if (options->source.min_latency_cycles && !plan_of_pmu(&collector->plan))
		log_warning(
			"--ldlat is ignored: the source is the timer, which measures no latency.");
	collector->drain_interval_ns = sizing_drain_interval_ns(options, &collector->plan.main);
	collector->vmstat = vmstat_read();
	machine_events_set_sampling(&collector->events, true);
	collector->last_drain_ns = now_ns();
	begin_interval(collector, collector->last_drain_ns);
	log_debug("sampling has begun");
	*result = collector;
	return 0;
}

void collector_destroy(struct collector *collector)
{
	if (!collector)
		return;
	machine_events_close(&collector->events);
	fd_drop(&collector->events.epoll_fd);
	surveyor_deinit(&collector->surveyor);
	stack_misses_destroy(collector->ring.stacks);
	recipe_misses_destroy(collector->ring.misses);
	runtimes_deinit(&collector->runtimes);
	symbolizer_destroy(collector->symbolizer);
	tally_destroy(collector->sink.tally);
	tracker_destroy(collector->sink.tracker);
	ring_close(&collector->ring);
	recipe_store_save(&collector->recipe_store, &collector->sampler);
	sampler_unload(&collector->sampler);
	spe_collector_destroy(collector->spe);
	free(collector->sink.cpu_nodes);
	plan_deinit(&collector->plan);
	free(collector);
}

int collector_fd(const struct collector *collector)
{
	return collector->events.epoll_fd;
}

static uint64_t next_drain_ns(const struct collector *collector)
{
	bool is_filling = collector->ring.filling_ns > collector->last_drain_ns;

	return collector->last_drain_ns +
	       MIN(collector->drain_interval_ns, is_filling ? SHORTEST_EARLY_DRAIN_NS : UINT64_MAX);
}

int collector_timeout_ms(struct collector *collector)
{
	uint64_t now = now_ns(),
		 due_ns = MIN(next_drain_ns(collector), runtimes_due_ns(&collector->runtimes));

	if (collector->ring.misses)
		due_ns = MIN(due_ns, recipe_misses_next_look_ns(collector->ring.misses));
	return now < due_ns ? (int)MIN(howmany(due_ns - now, NS_PER_MS), INT32_MAX) : 0;
}

/* Counts the samples that do not come through the maps. */
static void take_streams(struct collector *collector, bool all)
{
	uint64_t looked_ns = now_ns();

	ring_handle(&collector->ring);
	if (collector->ring.stacks)
		stack_misses_service(collector->ring.stacks, collector->stop_ns);
	if (collector->ring.misses)
		recipe_misses_service(collector->ring.misses, looked_ns, collector->stop_ns);
	spe_collect(collector->spe, all, collector->stop_ns);
}

static void measure_pmu_time(struct collector *collector)
{
	struct pmu_time time = machine_events_pmu_time(&collector->events);

	collector->sink.pmu_scale = pmu_time_scale(time);
	collector->pmu_time.enabled_ns += time.enabled_ns;
	collector->pmu_time.running_ns += time.running_ns;
}

static void note_shared_pmu(struct event_plan *noted, const struct event_plan *pmu,
			    struct pmu_time time)
{
	double percent = percent_of(time.running_ns, time.enabled_ns) * (pmu->takes_turns ? 2 : 1);

	if (time.enabled_ns && percent < UNSHARED_PERCENT)
		plan_note(noted, "another profiler had the PMU for %.0f%% of the time%s",
			  100 - percent, time.running_ns ? ", and weights make up for that" : "");
}

static void note_pmu_troubles(struct collector *collector, struct profile_run *run)
{
	const struct event_plan *pmu = plan_of_pmu(&collector->plan);
	struct event_plan noted = collector->plan.main;

	if (!pmu)
		return;
	note_shared_pmu(&noted, pmu, collector->pmu_time);
	collector->pmu_time = (struct pmu_time){ 0 };
	uint64_t limit_hz = sizing_exceeded_limit_hz(&noted);

	if (limit_hz)
		plan_note(&noted,
			  "samples are missing: the kernel has lowered its limit to %s a second",
			  format_count(limit_hz).text);
	if (noted.note[0])
		run->source_note = profile_name(tally_profile(collector->sink.tally), noted.note);
}

static int drain(struct collector *collector)
{
	uint64_t flip_ns = now_ns(), needed_ns = flip_ns;
	int generation = sampler_flip(&collector->sampler);

	measure_pmu_time(collector);
	take_streams(collector, true);
	int error = generation < 0
			    ? generation
			    : drain_generation(&collector->sink, generation, &collector->gaps);

	if (error)
		return fail(error,
			    "cannot read the BPF maps: %s. `pgbpf doctor` checks this machine.",
			    strerror(-error));
	/* A miss needs its process. One that waits on a dead mount must not keep all later ones. */
	if (collector->ring.misses)
		needed_ns = MIN(needed_ns, recipe_misses_oldest_ns(collector->ring.misses));
	needed_ns = MIN(needed_ns, stack_misses_oldest_ns(collector->ring.stacks));
	needed_ns = MAX(needed_ns, flip_ns - MIN(flip_ns, LONGEST_MISS_NS));
	tracker_prune(collector->sink.tracker, needed_ns - MIN(needed_ns, STRAGGLER_NS));
	collector->last_drain_ns = flip_ns;
	collector->cost.bpf_ns = collector->sink.bpf_ns;
	cpu_budget_allows(collector->sink.options->budget, WORK_NAMING, flip_ns);
	return 0;
}

int collector_service(struct collector *collector)
{
	take_streams(collector, false);
	if (now_ns() < next_drain_ns(collector)) {
		runtimes_service(&collector->runtimes);
		return 0;
	}
	int error = drain(collector);

	runtimes_service(&collector->runtimes);
	machine_events_follow_hotplug(&collector->events, collector->sink.tracker);
	surveyor_service(&collector->surveyor, collector->sink.tally);
	return error;
}

bool collector_targets_gone(struct collector *collector)
{
	return targets_are_gone(&collector->sink.options->targets, &collector->sampler);
}

uint64_t collector_samples(const struct collector *collector)
{
	return tally_run(collector->sink.tally)->taken;
}

void collector_stop(struct collector *collector)
{
	machine_events_set_sampling(&collector->events, false);
	collector->stop_ns = now_ns();
}

void collector_add_own_cost(struct collector *collector, struct profile_run *run)
{
	own_cost_add_to(&collector->cost, run);
}

int collector_cut(struct collector *collector, struct tally **result)
{
	int error = drain(collector);

	if (error)
		return error;
	struct profile_run *run = tally_run(collector->sink.tally);
	uint64_t end_ns = collector->stop_ns ?: collector->last_drain_ns;

	surveyor_retire(&collector->surveyor, collector->sink.tally, collector->stop_ns);
	tally_end(collector->sink.tally);
	run->duration_ns = end_ns - collector->interval_start_ns;
	machine_count_huge_pages(run, &collector->vmstat);
	run->cpus = machine_events_sampled_cpus(&collector->events);
	run->lost_process_records = collector->events.following.announcements.lost;
	collector->events.following.announcements.lost = 0;
	note_pmu_troubles(collector, run);
	drain_warn_of_gaps(&collector->gaps);
	spe_warn_of_gaps(collector->spe);
	*result = collector->sink.tally;
	begin_interval(collector, end_ns);
	return 0;
}

struct symbolizer *collector_symbolizer(struct collector *collector)
{
	return collector->symbolizer;
}
