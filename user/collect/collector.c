#include "collect/collector_internal.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collect/machine.h"
#include "collect/privileges.h"
#include "source/hardware.h"
#include "source/selection.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/units.h"

enum {
	FEWEST_ENTRIES = 4096,
	MOST_ENTRIES = 1 << 18,
	/* Faults have no rate, and come in bursts. */
	ASSUMED_FAULTS_PER_SECOND = 8192,
	LONGEST_SIZED_SECONDS = 10,
	WORTHWHILE_DRAIN_SAMPLES = 512,
	LONGEST_DRAIN_SECONDS = 5,
	TRACED_ENTRIES = 1 << 15,
	RING_BYTES = 1 << 19,
	STREAM_RING_BYTES = 1 << 24,
	AMPLE_DESCRIPTORS = 1 << 16,
};

static uint32_t clamped(uint64_t value, uint32_t least, uint32_t most)
{
	return value < least ? least : value > most ? most : value;
}

/* Each drain has a fixed cost, which a few timer samples a second do not repay. */
static uint64_t choose_drain_interval_ns(const struct event_plan *plan, unsigned int cpus)
{
	uint64_t per_second =
		plan->source == SOURCE_TIMER ? (uint64_t)cpus * plan->frequency_hz : 0;

	return NS_PER_SECOND * clamped(per_second ? WORTHWHILE_DRAIN_SAMPLES / per_second : 1, 1,
				       LONGEST_DRAIN_SECONDS);
}

/* Room for each sample of a drain to differ. A map that fills faster asks for an early drain. */
static struct sampler_sizes choose_sizes(const struct collector *collector, unsigned int cpus)
{
	const struct collector_options *options = collector->options;
	uint64_t per_second =
		(uint64_t)cpus * (collector->plan.frequency_hz ?: ASSUMED_FAULTS_PER_SECOND);
	uint64_t per_drain = per_second * clamped(collector->drain_interval_ns / NS_PER_SECOND, 1,
						  LONGEST_SIZED_SECONDS);
	uint32_t entries =
		options->map_entries ?: clamped(2 * per_drain, FEWEST_ENTRIES, MOST_ENTRIES);

	return (struct sampler_sizes){
		.count_entries = entries,
		.region_entries = (entries + 1) / 2,
		.traced_entries = collector->plan.source == SOURCE_SPE ? TRACED_ENTRIES : 0,
		.takes_fed_accesses = options->takes_fed_accesses,
		.stack_entries = options->source.stacks ? (entries + 1) / 2 : 1,
		.ring_bytes = options->on_sample ? STREAM_RING_BYTES
						 : RING_BYTES << (cpus > 8) << (cpus > 64),
	};
}

static int load_programs(struct collector *collector, struct load_options *fixed)
{
	const struct collector_options *options = collector->options;
	struct cpu_set online;

	cpu_set_online(&online);
	unsigned int cpus = cpu_set_count(&options->targets.cpus) ?: cpu_set_count(&online) ?: 1;

	collector->drain_interval_ns =
		options->drain_interval_ns ?: choose_drain_interval_ns(&collector->plan, cpus);
	struct sampler_sizes sizes = choose_sizes(collector, cpus);

	fixed->recipe_set_mask = collector->plan.source == SOURCE_TIMER ? RECIPE_SETS - 1 : 0;
	fixed->inserts_per_cpu = sizes.count_entries / 2 / cpus + 1;
	fixed->stream_wakeup_bytes = options->on_sample ? sizes.ring_bytes / 16 : 0;
	fixed->page_shift = __builtin_ctz(getpagesize());
	fixed->pmd_shift = __builtin_ctzll(machine_pmd_bytes());
	collector->skid = collector->plan.source == SOURCE_TIMER ? skid_here() : SKID_NEXT;
	fixed->timer_is_exact = collector->skid == SKID_NONE;
	fixed->with_stacks = options->source.stacks;
	fixed->user_only = options->source.user_only;
	fixed->reads_ibs = collector->plan.source == SOURCE_IBS;
	fixed->ibs_quirks = ibs_quirks_here();
	lines_prepare(collector->plan.source, cpus, fixed);
	return sampler_load(&collector->sampler, collector->plan.source, fixed, &sizes);
}

/* The kernel would throttle a faster timer, and not say so. */
static int check_rate(const struct event_plan *plan)
{
	uint64_t hz = plan->frequency_hz
			      ?: plan->source == SOURCE_TIMER ? NS_PER_SECOND / plan->period
							      : 0;
	int64_t most = 0;

	if (file_read_number(&most, "/proc/sys/kernel/perf_event_max_sample_rate") ||
	    hz <= (uint64_t)most)
		return 0;
	return fail(
		-EINVAL,
		"%s samples a second is more than this kernel allows. Use --freq %lld or less, or raise kernel.perf_event_max_sample_rate.",
		format_count(hz).text, (long long)most);
}

/* Each CPU takes a few descriptors, and each binary one or two. Root may raise the hard limit. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_max >= AMPLE_DESCRIPTORS ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ AMPLE_DESCRIPTORS, AMPLE_DESCRIPTORS }))
		setrlimit(RLIMIT_NOFILE, &limit);
}

static int open_events(struct collector *collector)
{
	struct machine_events *events = &collector->events;

	events->plan = &collector->plan;
	events->sampled_cpus = &collector->options->targets.cpus;
	events->program_fd =
		bpf_program__fd(sampler_program(&collector->sampler, collector->plan.source));
	events->cpu_count = libbpf_num_possible_cpus();
	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return ring_open(collector) ?: machine_events_open(events);
}

static void begin_interval(struct collector *collector, uint64_t start_ns)
{
	const struct event_plan *plan = &collector->plan;

	collector->tally = tally_create(collector->tracker);
	collector->interval_start_ns = start_ns;
	struct profile *profile = tally_profile(collector->tally);
	struct profile_run *run = tally_run(collector->tally);

	machine_describe(profile, run, collector->options->host);
	run->source = plan->source;
	run->unit = plan->unit;
	run->frequency_hz = plan->frequency_hz;
	run->period = plan->period;
	run->source_note = plan->note[0] ? profile_name(profile, plan->note) : 0;
	run->start_unix_ns = clock_ns(CLOCK_REALTIME) - (now_ns() - start_ns);
}

static int prepare(struct collector *collector)
{
	const struct collector_options *options = collector->options;
	const char *problem = privileges_problem();
	struct load_options fixed = { 0 };
	int error = targets_prepare(&options->targets, &fixed);

	if (error || problem)
		return error ?: fail(-EPERM, "%s", problem);
	allow_many_descriptors();
	return source_choose(&options->source, &collector->plan) ?: check_rate(&collector->plan) ?: load_programs(collector, &fixed) ?: open_events(collector) ?: targets_install(collector);
}

static int start_recipes(struct collector *collector)
{
	recipe_store_load(&collector->recipe_store, &collector->sampler, collector->skid);
	int error = recipe_misses_create(&collector->sampler,
					 symbolizer_recipes(collector->symbolizer), collector->skid,
					 count_recipe_miss, collector, &collector->misses);

	if (!error && epoll_ctl(collector->events.epoll_fd, EPOLL_CTL_ADD,
				recipe_misses_fd(collector->misses),
				&(struct epoll_event){ .events = EPOLLIN }))
		return fail(-errno, "cannot watch a thread: %s.", strerror(errno));
	return error;
}

static void run_survey(void *survey)
{
	survey_run(survey);
}

static int start_surveyor(struct collector *collector)
{
	const struct targets *targets = &collector->options->targets;

	if (!targets->command_pid && !targets->pids.count)
		return 0;
	return background_create(run_survey, &collector->survey, &collector->surveyor);
}

int collector_start(const struct collector_options *options, struct collector **result)
{
	struct collector *collector = mem_alloc(1, sizeof(*collector));

	collector->options = options;
	collector->events.epoll_fd = -1;
	int error = prepare(collector);

	if (error) {
		collector_destroy(collector);
		return error;
	}
	if (options->source.min_latency_cycles && collector->plan.source == SOURCE_TIMER)
		log_warning(
			"--ldlat is ignored: the source is the timer, which measures no latency.");
	privileges_drop_unneeded();
	collector->tracker = tracker_create(true);
	tracker_on_forgetting(collector->tracker, ring_await_process, &collector->sampler);
	collector->spe = spe_collector_create(&collector->plan);
	struct symbolizer_options naming = {
		.debug_dirs = options->debug_dirs,
		.debug_dir_count = options->debug_dir_count,
		.runs_long = options->runs_long,
		.read_kernel = sampler_read_kernel,
		.ask_symbols = sampler_ask_symbols,
		.context = &collector->sampler,
	};

	collector->symbolizer = symbolizer_create(&naming);
	error = start_surveyor(collector);
	if (!error && collector->plan.source == SOURCE_TIMER)
		error = start_recipes(collector);
	if (error) {
		collector_destroy(collector);
		return error;
	}
	machine_events_set_sampling(&collector->events, true);
	collector->last_drain_ns = now_ns();
	collector->next_drain_ns = collector->last_drain_ns + collector->drain_interval_ns;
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
	if (collector->events.epoll_fd >= 0)
		close(collector->events.epoll_fd);
	background_destroy(collector->surveyor);
	survey_clear(&collector->survey);
	recipe_misses_destroy(collector->misses);
	if (collector->symbolizer)
		symbolizer_destroy(collector->symbolizer);
	tally_destroy(collector->tally);
	tracker_destroy(collector->tracker);
	ring_buffer__free(collector->ring);
	recipe_store_save(&collector->recipe_store, &collector->sampler);
	sampler_unload(&collector->sampler);
	spe_collector_destroy(collector->spe);
	free(collector->cpu_nodes);
	vec_free(&collector->records);
	vec_free(&collector->plan.events);
	free(collector);
}

int collector_fd(const struct collector *collector)
{
	return collector->events.epoll_fd;
}

int collector_timeout_ms(const struct collector *collector)
{
	uint64_t now = now_ns();

	return now < collector->next_drain_ns
		       ? (int)clamped((collector->next_drain_ns - now - 1) / NS_PER_MS + 1, 1,
				      INT32_MAX)
		       : 0;
}

static void take_survey(struct collector *collector, bool waits)
{
	if (!collector->surveyor || !background_finish(collector->surveyor, waits))
		return;
	if (!collector->was_cut)
		tally_add_survey(collector->tally, &collector->survey);
	survey_clear(&collector->survey);
}

/*
 * A target may exit before the first cut, so its memory is measured at ever longer intervals.
 * Walking page tables is dear, and one that outlived a cut can wait for the next.
 */
static void survey_targets(struct collector *collector)
{
	uint64_t now = now_ns();

	take_survey(collector, false);
	if (!collector->surveyor || background_is_busy(collector->surveyor) || collector->was_cut ||
	    now < collector->next_survey_ns)
		return;
	collector->survey = tally_plan_survey(collector->tally, true);
	background_start(collector->surveyor);
	collector->next_survey_ns = now + (now - collector->interval_start_ns) * 3 / 4;
}

int collector_service(struct collector *collector)
{
	ring_handle(collector);
	spe_collect(collector, false);
	if (now_ns() < collector->next_drain_ns)
		return 0;
	int error = drain_maps(collector);

	machine_events_follow_hotplug(&collector->events, collector->tracker);
	survey_targets(collector);
	return error;
}

uint64_t collector_samples(const struct collector *collector)
{
	return tally_run(collector->tally)->taken;
}

void collector_stop(struct collector *collector)
{
	machine_events_set_sampling(&collector->events, false);
	collector->stop_ns = now_ns();
}

void collector_add_own_cost(struct collector *collector, struct profile_run *run)
{
	uint64_t cpu_ns, workers_peak_bytes;
	struct rusage usage;

	symbolizer_usage(collector->symbolizer, &cpu_ns, &workers_peak_bytes);
	cpu_ns += clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	getrusage(RUSAGE_SELF, &usage);
	run->own_peak_bytes = (uint64_t)usage.ru_maxrss * 1024 + workers_peak_bytes;
	/* Another thread may be replacing a worker, whose time then shows a little later. */
	if (cpu_ns > collector->accounted_cpu_ns) {
		run->own_cpu_ns += cpu_ns - collector->accounted_cpu_ns;
		collector->accounted_cpu_ns = cpu_ns;
	}
}

static void warn_of_gaps(struct collector *collector)
{
	if (collector->lost_stacks)
		log_warning(
			"%s samples are counted without their stacks, which found no room. Raise --map-entries.",
			format_count(collector->lost_stacks).text);
	if (collector->unstreamed)
		log_warning(
			"%s samples are in the report but not in --samples: they came too fast. Lower --freq, or raise --period.",
			format_count(collector->unstreamed).text);
	spe_warn_of_gaps(collector->spe);
	collector->lost_stacks = collector->unstreamed = 0;
}

int collector_cut(struct collector *collector, struct tally **result)
{
	int error = drain_maps(collector);

	if (error)
		return error;
	struct profile_run *run = tally_run(collector->tally);
	uint64_t end_ns = collector->stop_ns ?: collector->last_drain_ns;

	take_survey(collector, collector->stop_ns);
	tally_end(collector->tally);
	run->duration_ns = end_ns - collector->interval_start_ns;
	run->cpus = machine_events_sampled_cpus(&collector->events);
	run->lost_process_records = collector->events.announcements.lost;
	collector->events.announcements.lost = 0;
	collector_add_own_cost(collector, run);
	warn_of_gaps(collector);
	*result = collector->tally;
	begin_interval(collector, end_ns);
	collector->was_cut = true;
	return 0;
}

struct symbolizer *collector_symbolizer(struct collector *collector)
{
	return collector->symbolizer;
}
