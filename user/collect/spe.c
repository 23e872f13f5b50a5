#include "collect/collector_internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

/* BPF sees a running process within a tick. One that it has not seen by now is no target. */
#define PATIENCE_NS (4 * TRACED_TICK_NS)
#define FORGET_PROCESS_NS (5 * NS_PER_SECOND)

enum {
	DATA_BYTES = 256 << 10,
	TRACE_BYTES = 512 << 10, /* four seconds at the default period */
	LOGGED_LINE_ACCESSES = 1 << 16,
};

/* Switches come from an event of their own, which goes on while SPE is stopped to be read. */
static int open_switches(struct spe_cpu *cpu, unsigned int number)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = SPE_RING_SAMPLE_TYPE,
		.sample_id_all = 1,
		.context_switch = 1,
	};

	cpu->switches_fd = event_open(&attr, (int)number, -1);
	if (cpu->switches_fd < 0)
		return cpu->switches_fd;
	return ioctl(cpu->switches_fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) ? -errno : 0;
}

int spe_cpu_open(struct spe_cpu *cpu, int fd, unsigned int number, int epoll_fd)
{
	char midr[32];

	file_read_text(midr, sizeof(midr),
		       "/sys/devices/system/cpu/cpu%u/regs/identification/midr_el1", number);
	*cpu = (struct spe_cpu){ .fd = fd, .switches_fd = -1, .midr = strtoull(midr, NULL, 16) };
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return spe_ring_map(&cpu->ring, fd, DATA_BYTES, TRACE_BYTES) ?: open_switches(cpu, number);
}

void spe_cpu_close(struct spe_cpu *cpu)
{
	if (cpu->ring.control)
		fd_drop(&cpu->switches_fd);
	spe_ring_unmap(&cpu->ring);
}

struct spe_collector *spe_collector_create(const struct event_plan *plan)
{
	if (plan->source != SOURCE_SPE)
		return NULL;
	struct spe_collector *spe = mem_alloc(1, sizeof(*spe));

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

static int traced_fd(const struct collector *collector)
{
	return bpf_map__fd(collector->sampler.bpf->maps.traced_processes);
}

static void look_up_pages(struct sampler *sampler, uint64_t task, struct sample *sample)
{
	struct sample code = { .key.instance = sample->key.instance, .address = sample->key.ip };

	sampler_look_up_page(sampler, task, &code);
	sample->key.code_page_shift = code.key.page_shift;
	if (sample->key.address_quality)
		sampler_look_up_page(sampler, task, sample);
}

static void count(struct collector *collector, struct sample *sample,
		  const struct traced_process *process)
{
	sample->key.instance = process->instance;
	sample->key.cgroup_id = process->cgroup_id;
	look_up_pages(&collector->sampler, process->task, sample);
	count_in_loader(collector, sample);
	line_log_add(&collector->spe->lines, sample);
}

static void count_waiting(struct collector *collector)
{
	struct spe_collector *spe = collector->spe;
	uint64_t now = now_ns();
	size_t kept = 0;

	vec_each(sample, &spe->waiting) {
		struct traced_process process;

		if (!bpf_map_lookup_elem(traced_fd(collector), &sample->key.pid, &process))
			count(collector, sample, &process);
		else if (sample->time_ns + PATIENCE_NS > now)
			spe->waiting.items[kept++] = *sample;
	}
	spe->waiting.count = kept;
}

static void wait_with(void *context, const struct sample *sample)
{
	struct collector *collector = context;

	/* 0 is the idle task, and whatever is outside our PID namespace. */
	if (sample->key.pid)
		vec_push(&collector->spe->waiting, *sample);
}

/* Stopping makes the CPU hand over its trace. Starting also revives an event that ran out of room.
 */
static void read_cpu(struct collector *collector, struct spe_cpu *cpu, unsigned int number)
{
	struct profile_run *run = tally_run(collector->tally);

	ioctl(cpu->fd, PERF_EVENT_IOC_DISABLE, 0);
	struct spe_reading reading = {
		.cpu = number,
		.midr = cpu->midr,
		.period = collector->plan.period,
		.stopped_ns = collector->stop_ns ?: now_ns(),
		.visit = wait_with,
		.context = collector,
	};

	spe_ring_read(&cpu->ring, &collector->spe->schedule, &reading);
	if (collector->events.sampling)
		ioctl(cpu->fd, PERF_EVENT_IOC_ENABLE, 0);
	run->taken += reading.lost_samples;
	run->lost[LOSS_RING_FULL] += reading.lost_samples;
	collector->spe->gaps += reading.gaps;
}

/* A pid may be used again, by a process that is no target. */
static void forget_quiet_processes(struct collector *collector)
{
	VEC(uint32_t) quiet = { 0 };
	struct traced_process process;
	int fd = traced_fd(collector);
	uint64_t now = now_ns();

	for (uint32_t pid = 0; !bpf_map_get_next_key(fd, &pid, &pid);)
		if (!bpf_map_lookup_elem(fd, &pid, &process) &&
		    process.seen_ns + FORGET_PROCESS_NS < now)
			vec_push(&quiet, pid);
	vec_each(pid, &quiet)
		bpf_map_delete_elem(fd, pid);
	vec_free(&quiet);
}

void spe_collect(struct collector *collector, bool all)
{
	if (!collector->spe)
		return;
	for (unsigned int number = 0; number < collector->events.cpu_count; number++) {
		struct spe_cpu *cpu = &collector->events.cpus[number].spe;

		if (cpu->ring.control && (all || spe_ring_is_filling(&cpu->ring)))
			read_cpu(collector, cpu, number);
	}
	machine_events_announce(&collector->events, collector->tracker);
	count_waiting(collector);
	if (!all)
		return;
	/* The tracker is about to forget the processes that these accesses belong to. */
	line_log_flush(&collector->spe->lines, collector->tally, lines_cpu_nodes(collector));
	lines_limit(collector);
	forget_quiet_processes(collector);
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
