#include "collect/spe.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "collect/drain.h"
#include "source/lines.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/units.h"

/* BPF sees a running process within a tick. One that it has not seen by now is no target. */
#define PATIENCE_NS (4 * TRACED_TICK_NS)
#define FORGET_PROCESS_NS (5 * NS_PER_SECOND)

enum {
	LOGGED_LINE_ACCESSES = 1 << 16,
};

struct spe_collector {
	struct machine_events *events;
	struct sink *sink;
	struct schedule schedule;
	struct line_log lines;
	VEC(struct sample) waiting; /* until BPF has seen their process */
	uint64_t period, gaps;
	uint16_t flags; /* for each sample */
};

struct spe_collector *spe_collector_create(struct machine_events *events, struct sink *sink)
{
	const struct event_plan *plan = plan_of_pmu(events->plan);

	if (!plan || plan->source != SOURCE_SPE)
		return NULL;
	struct spe_collector *spe = mem_alloc(1, sizeof(*spe));

	spe->events = events;
	spe->sink = sink;
	spe->period = plan->period;
	spe->flags = events->plan->beside.source ? SAMPLE_BESIDE : 0;
	schedule_init(&spe->schedule);
	line_log_init(&spe->lines, LOGGED_LINE_ACCESSES);
	return spe;
}

void spe_collector_destroy(struct spe_collector *spe)
{
	if (!spe)
		return;
	schedule_deinit(&spe->schedule);
	line_log_deinit(&spe->lines);
	vec_free(&spe->waiting);
	free(spe);
}

static int traced_fd(const struct spe_collector *spe)
{
	return bpf_map__fd(spe->sink->sampler->bpf->maps.traced_processes);
}

static void look_up_pages(struct sampler *sampler, uint64_t task, struct sample *sample)
{
	struct sample code = { .key.instance = sample->key.instance, .address = sample->key.ip };

	sampler_look_up_page(sampler, task, &code);
	sample->key.code_page_shift = code.key.page_shift;
	if (sample->key.address_quality)
		sampler_look_up_page(sampler, task, sample);
}

static void count(struct spe_collector *spe, struct sample *sample,
		  const struct traced_process *process)
{
	sample->key.flags |= spe->flags;
	sample->key.instance = process->instance;
	sample->key.cgroup_id = process->cgroup_id;
	look_up_pages(spe->sink->sampler, process->task, sample);
	sink_add_sample(spe->sink, sample, NULL);
	line_log_add(&spe->lines, sample);
}

static void count_waiting(struct spe_collector *spe)
{
	uint64_t now = now_ns();
	size_t kept = 0;

	vec_each(sample, &spe->waiting) {
		struct traced_process process;

		if (!bpf_map_lookup_elem(traced_fd(spe), &sample->key.pid, &process))
			count(spe, sample, &process);
		else if (sample->time_ns + PATIENCE_NS > now)
			spe->waiting.items[kept++] = *sample;
	}
	spe->waiting.count = kept;
}

static void wait_with(void *context, const struct sample *sample)
{
	struct spe_collector *spe = context;

	/* 0 is the idle task, and whatever is outside our PID namespace. */
	if (sample->key.pid)
		vec_push(&spe->waiting, *sample);
}

/* Stopping makes the CPU hand over its trace. Starting also revives an event that ran out of room.
 */
static void read_cpu(struct spe_collector *spe, struct spe_cpu *cpu, unsigned int number,
		     uint64_t stop_ns)
{
	struct sample_counts *counts = sink_counts(spe->sink, spe->flags);

	ioctl(cpu->fd, PERF_EVENT_IOC_DISABLE, 0);
	struct spe_reading reading = {
		.cpu = number,
		.midr = cpu->midr,
		.period = spe->period,
		.stopped_ns = stop_ns ?: now_ns(),
		.visit = wait_with,
		.context = spe,
	};

	spe_ring_read(&cpu->ring, &spe->schedule, &reading);
	if (spe->events->sampling)
		ioctl(cpu->fd, PERF_EVENT_IOC_ENABLE, 0);
	counts->taken += reading.lost_samples;
	counts->lost[LOSS_RING_FULL] += reading.lost_samples;
	spe->gaps += reading.gaps;
}

/* A pid may be used again, by a process that is no target. */
static void forget_quiet_processes(struct spe_collector *spe)
{
	VEC(uint32_t) quiet = { 0 };
	struct traced_process process;
	int fd = traced_fd(spe);
	uint64_t now = now_ns();

	for (uint32_t pid = 0; !bpf_map_get_next_key(fd, &pid, &pid);)
		if (!bpf_map_lookup_elem(fd, &pid, &process) &&
		    process.seen_ns + FORGET_PROCESS_NS < now)
			vec_push(&quiet, pid);
	vec_each(pid, &quiet)
		bpf_map_delete_elem(fd, pid);
	vec_free(&quiet);
}

void spe_collect(struct spe_collector *spe, bool all, uint64_t stop_ns)
{
	if (!spe)
		return;
	for (unsigned int number = 0; number < spe->events->cpu_count; number++) {
		struct spe_cpu *cpu = &spe->events->cpus[number].spe;

		if (cpu->ring.control && (all || spe_ring_is_filling(&cpu->ring)))
			read_cpu(spe, cpu, number, stop_ns);
	}
	following_announce(&spe->events->following, spe->sink->tracker);
	count_waiting(spe);
	if (!all)
		return;
	/* The tracker is about to forget the processes that these accesses belong to. */
	line_log_flush(&spe->lines, spe->sink->tally, sink_cpu_nodes(spe->sink));
	drain_limit_lines(spe->sink);
	forget_quiet_processes(spe);
}

void spe_warn_of_gaps(struct spe_collector *spe)
{
	if (!spe || !spe->gaps)
		return;
	log_warning("SPE's buffer was full %s times, and an unknown number of samples were not "
		    "taken. Lower --freq, or raise --period.",
		    format_count(spe->gaps).text);
	spe->gaps = 0;
}
