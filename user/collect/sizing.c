#include "collect/sizing.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "collect/machine.h"
#include "collect/skid.h"
#include "locality.h"
#include "source/machine.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/units.h"

/* 3% of a minute, for two CPUs at the usual rate. */
#define LEAST_BUDGET_NS (1800 * NS_PER_MS)

enum {
	USUAL_HZ = 49,
	FEWEST_ENTRIES = 4096,
	MOST_ENTRIES = 1 << 18,
	/* Faults have no rate, and come in bursts. */
	ASSUMED_FAULTS_PER_SECOND = 8192,
	LONGEST_SIZED_SECONDS = 10,
	WORTHWHILE_DRAIN_SAMPLES = 512,
	LONGEST_DRAIN_SECONDS = 5,
	TRACED_ENTRIES = 1 << 15,
	RING_BYTES = 1 << 19,
	STACKS_RING_BYTES = 1 << 22,
	MOST_STACKS = 1 << 16,
	STREAM_RING_BYTES = 1 << 24,
	LINES_PER_CPU = 128,
	MOST_LINES = 1 << 16,
	/* One set for four entries: a set then meets a few new lines a second. */
	LINES_PER_SET = 4,
};

static uint32_t clamped(uint64_t value, uint32_t least, uint32_t most)
{
	return value < least ? least : value > most ? most : value;
}

static unsigned int sampled_cpus(const struct collector_options *options)
{
	struct cpu_set online;

	cpu_set_online(&online);
	return cpu_set_count(&options->targets.cpus) ?: cpu_set_count(&online) ?: 1;
}

/* Each drain has a fixed cost, which a few timer samples a second do not repay. */
uint64_t sizing_drain_interval_ns(const struct collector_options *options,
				  const struct event_plan *plan)
{
	uint64_t per_second = plan->source == SOURCE_TIMER
				      ? (uint64_t)sampled_cpus(options) * plan->frequency_hz
				      : 0;

	return options->drain_interval_ns
		       ?: NS_PER_SECOND *
				  clamped(per_second ? WORTHWHILE_DRAIN_SAMPLES / per_second : 1, 1,
					  LONGEST_DRAIN_SECONDS);
}

/* More samples are more places to name. */
uint64_t sizing_budget_ns(const struct collector_options *options, const struct event_plan *plan)
{
	uint64_t per_second =
		(uint64_t)sampled_cpus(options) * (plan->frequency_hz
							   ?: plan->source == SOURCE_TIMER
							      ? NS_PER_SECOND / plan->period
							      : USUAL_HZ);
	uint64_t samples = per_second * (options->budget->window_ns / NS_PER_MS) / 1000;

	return MAX(LEAST_BUDGET_NS, LEAST_BUDGET_NS / (2ULL * USUAL_HZ * 60) * samples);
}

static uint64_t samples_per_cpu_second(const struct sampling_plan *plan)
{
	const struct event_plan *beside = &plan->beside;
	/* At most: PEBS has an event for loads and one for stores. SPE's samples take no entry. */
	uint64_t of_pmu = 2ULL * beside->frequency_hz;

	return (plan->main.frequency_hz ?: ASSUMED_FAULTS_PER_SECOND) + of_pmu;
}

/* Room for each sample of a drain to differ. A map that fills faster asks for an early drain. */
static struct sampler_sizes choose_sizes(const struct collector_options *options,
					 const struct sampling_plan *plan, unsigned int cpus)
{
	const struct event_plan *pmu = plan_of_pmu(plan);
	uint64_t per_second = cpus * samples_per_cpu_second(plan);
	uint64_t per_drain =
		per_second * clamped(sizing_drain_interval_ns(options, &plan->main) / NS_PER_SECOND,
				     1, LONGEST_SIZED_SECONDS);
	uint32_t entries =
		options->map_entries ?: clamped(2 * per_drain, FEWEST_ENTRIES, MOST_ENTRIES);
	uint32_t ring_bytes = options->source.stacks ? STACKS_RING_BYTES : RING_BYTES;

	return (struct sampler_sizes){
		.count_entries = entries,
		.region_entries = (entries + 1) / 2,
		.traced_entries = pmu && pmu->source == SOURCE_SPE ? TRACED_ENTRIES : 0,
		.takes_fed_accesses = options->takes_fed_accesses,
		.stack_entries = options->source.stacks ? MIN((entries + 1) / 2,
							      options->map_entries ?: MOST_STACKS)
							: 1,
		.ring_bytes = options->on_sample ? STREAM_RING_BYTES
						 : ring_bytes << (cpus > 8) << (cpus > 64),
	};
}

static void size_line_maps(enum source source, unsigned int cpus, struct load_options *options)
{
	uint32_t entries = FEWEST_LINE_ENTRIES;

	/* A first touch says nothing of contention or locality, and SPE's lines are found in user
	 * space. */
	if (source == SOURCE_FAULTS || source == SOURCE_SPE)
		return;
	while (entries < cpus * LINES_PER_CPU && entries < MOST_LINES)
		entries *= 2;
	options->line_capacity = entries;
	options->line_set_mask = entries / LINES_PER_SET - 1;
	options->trail_mask = entries * (FEWEST_TRAILS / FEWEST_LINE_ENTRIES) - 1;
}

static uint64_t rate_hz(const struct event_plan *plan)
{
	return plan->frequency_hz
		       ?: plan->source == SOURCE_TIMER ? NS_PER_SECOND / plan->period
						       : 0;
}

uint64_t sizing_exceeded_limit_hz(const struct event_plan *plan)
{
	uint64_t most = most_samples_per_second();

	return rate_hz(plan) > most ? most : 0;
}

static int check_rate(const struct event_plan *plan)
{
	uint64_t most = sizing_exceeded_limit_hz(plan);

	if (!most)
		return 0;
	return fail(
		-EINVAL,
		"%s samples a second is more than this kernel allows. Use --freq %lld or less, or raise kernel.perf_event_max_sample_rate.",
		format_count(rate_hz(plan)).text, (long long)most);
}

int sizing_load(const struct collector_options *options, const struct sampling_plan *plan,
		struct load_options *fixed, struct sampler *sampler)
{
	const struct event_plan *pmu = plan_of_pmu(plan);
	enum source source = plan->main.source;
	unsigned int cpus = sampled_cpus(options);
	struct sampler_sizes sizes = choose_sizes(options, plan, cpus);

	fixed->recipe_set_mask = source == SOURCE_TIMER ? RECIPE_SETS - 1 : 0;
	/* A PMU beside the timer has a share of its own. */
	fixed->inserts_per_cpu = sizes.count_entries / (plan->beside.source ? 4 : 2) / cpus + 1;
	fixed->stream_wakeup_bytes = options->on_sample ? sizes.ring_bytes / 16 : 0;
	fixed->page_shift = __builtin_ctz(getpagesize());
	fixed->pmd_shift = __builtin_ctzll(machine_pmd_bytes());
	fixed->timer_is_exact = source == SOURCE_TIMER && skid_here() == SKID_NONE;
	fixed->with_stacks = options->source.stacks;
	fixed->user_only = options->source.user_only;
	fixed->reads_ibs = pmu && pmu->source == SOURCE_IBS;
	fixed->reads_marked = pmu && pmu->source == SOURCE_MARKED;
	fixed->pmu_is_beside = plan->beside.source != 0;
	fixed->ibs_quirks = ibs_quirks_here();
	size_line_maps(source, cpus, fixed);
	return check_rate(&plan->main) ?: sampler_load(sampler, plan, fixed, &sizes);
}
