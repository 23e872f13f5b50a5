#include "source/trial.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "ibs.h"
#include "source/hardware.h"
#include "source/perf_sample.h"
#include "source/spe.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	TRIAL_PERIOD = 16384,	   /* operations */
	CHOSEN_TRIAL_PERIOD = 251, /* loads that the PMU chose to time */
	TRIAL_CPU_MS = 50,
	BAIT_PAGES = 512, /* beyond L1, so that some loads are slow enough for PEBS */
	BAIT_STEP_BYTES = 4096 * 61 + 64,
	RING_BYTES = 128 << 10, /* it is never emptied; two pages of the largest size */
};

/* The user's rate may be too low, and the latency threshold too high, for so short a trial. */
static struct perf_event_attr eager_attr(enum source source, const struct planned_event *event)
{
	struct perf_event_attr attr = event->attr;
	uint64_t period = source == SOURCE_PEBS || source == SOURCE_MARKED ? CHOSEN_TRIAL_PERIOD
									   : TRIAL_PERIOD;

	attr.sample_period = attr.freq ? period : MIN(period, attr.sample_period);
	attr.freq = 0;
	attr.sample_type &= ~PERF_SAMPLE_CALLCHAIN;
	/* The thresholds of PEBS and IBS are in config1, and that of SPE is in config2. */
	attr.config1 = source == SOURCE_PEBS ? PEBS_LOWEST_LATENCY : 0;
	attr.config2 = 0;
	return attr;
}

static int first_cpu(const struct planned_event *event, const struct cpu_set *online)
{
	int here = sched_getcpu();

	if (here >= 0 && cpu_set_allows(&event->cpus, here))
		return here;
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpu_set_has(online, cpu) && cpu_set_allows(&event->cpus, cpu))
			return cpu;
	return -1;
}

/* An event that is being tried, with what it has written. */
struct tried_event {
	int fd;
	const struct perf_event_attr *attr;
	struct perf_event_mmap_page *ring;
	const uint8_t *trace; /* SPE's; else NULL */
};

/* Before Linux 6.1, only IBS's raw record has it. */
static bool sample_has_address(const struct perf_event_attr *attr, struct cursor body)
{
	struct perf_sample sample;
	struct ibs_record ibs = { 0 };

	if (!perf_sample_parse(attr, body, &sample))
		return false;
	if (sample.raw.left >= IBS_RAW_BYTES)
		memcpy((char *)&ibs + offsetof(struct ibs_record, capabilities), sample.raw.at,
		       IBS_RAW_BYTES);
	return (sample.address && sample.address != UINT64_MAX) ||
	       ibs.registers.data3 & IBS_ADDRESS_VALID;
}

static int judge_samples(const struct tried_event *event)
{
	uint64_t head = __atomic_load_n(&event->ring->data_head, __ATOMIC_ACQUIRE);
	struct cursor records = { .at = (const uint8_t *)event->ring + getpagesize(),
				  .left = head };
	struct perf_event_header header;
	int verdict = -ENODATA;

	while (verdict && records.left >= sizeof(header)) {
		memcpy(&header, cursor_take(&records, sizeof(header)), sizeof(header));
		struct cursor body = cursor_slice(&records, header.size - sizeof(header), 1);

		if (header.type == PERF_RECORD_SAMPLE)
			verdict = sample_has_address(event->attr, body) ? 0 : -EFAULT;
	}
	return verdict;
}

static int judge_trace(const struct tried_event *event)
{
	uint64_t head = __atomic_load_n(&event->ring->aux_head, __ATOMIC_ACQUIRE);
	struct spe_cursor cursor = { .bytes = event->trace, .size = MIN(head, RING_BYTES) };
	struct spe_record record;

	while (spe_next(&cursor, &record))
		if (record.address)
			return 0;
	return head ? -EFAULT : -ENODATA;
}

static void touch_memory(volatile char *bait, size_t bytes)
{
	size_t place = 0;

	for (int i = 0; i < TRIAL_PERIOD; i++) {
		bait[place]++;
		place = (place + BAIT_STEP_BYTES) % bytes;
	}
}

/* 0 once a sample has an address; -EFAULT if samples come and none has; -ENODATA if none comes. */
static int bait_samples(const struct tried_event *event)
{
	uint64_t deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_CPU_MS * NS_PER_MS;
	size_t bytes = (size_t)BAIT_PAGES * getpagesize();
	char *bait = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int verdict = -ENODATA;

	if (bait == MAP_FAILED)
		return -errno;
	while (verdict && clock_ns(CLOCK_THREAD_CPUTIME_ID) < deadline_ns) {
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
		touch_memory(bait, bytes);
		/* SPE publishes its buffer only when it is full or stops. */
		if (event->trace)
			ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
		verdict = event->trace ? judge_trace(event) : judge_samples(event);
	}
	munmap(bait, bytes);
	return verdict;
}

static int await_sample(struct tried_event *event, bool in_aux)
{
	size_t ring_bytes = getpagesize() + RING_BYTES;
	void *trace = NULL;

	event->ring = mmap(NULL, ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
	if (event->ring == MAP_FAILED)
		return -ENOMEM;
	if (in_aux) {
		event->ring->aux_offset = ring_bytes;
		event->ring->aux_size = RING_BYTES;
		trace = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, event->fd,
			     (off_t)ring_bytes);
	}
	event->trace = trace;
	int error = trace != MAP_FAILED ? bait_samples(event) : errno == EPERM ? -ENOMEM : -errno;

	if (trace && trace != MAP_FAILED)
		munmap(trace, RING_BYTES);
	munmap(event->ring, ring_bytes);
	return error;
}

/* A CPU that we may not run on cannot be tried, and gets the benefit of the doubt. */
static int await_sample_on(int cpu, struct tried_event *event, bool in_aux)
{
	cpu_set_t before, one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_getaffinity(0, sizeof(before), &before) ||
	    sched_setaffinity(0, sizeof(one), &one))
		return 0;
	int error = await_sample(event, in_aux);

	sched_setaffinity(0, sizeof(before), &before);
	return error;
}

const char *event_failure_cause(int error)
{
	switch (-error) {
	case EACCES:
	case EPERM:
	case ENOSYS:
		return "it needs CAP_PERFMON, and perf_event_open() in the seccomp profile";
	case ENOMEM:
		return "it needs more locked memory (raise `ulimit -l`, or add CAP_IPC_LOCK)";
	case EBUSY:
		return "another profiler holds the PMU";
	case EOPNOTSUPP:
	case ENOENT:
	case ENODEV:
		return "the PMU does not support it";
	case EINVAL:
		return "the kernel refuses its settings (see perf_event_max_sample_rate)";
	default:
		return strerror(-error);
	}
}

/* Opens `event`, behind its leader if it has one. The leader's descriptor goes to `leader_fd`. */
static int open_in_group(const struct event_plan *plan, const struct planned_event *event,
			 const struct perf_event_attr *attr, int cpu, int *leader_fd)
{
	if (event > plan->events.items && event[-1].role == EVENT_LEADER) {
		*leader_fd = event_open(&event[-1].attr, cpu, -1);
		if (*leader_fd < 0)
			return *leader_fd;
	}
	return event_open(attr, cpu, *leader_fd);
}

static int try_opening(const struct event_plan *plan, const struct planned_event *event, int cpu)
{
	scoped_fd leader_fd = -1;
	scoped_fd fd = open_in_group(plan, event, &event->attr, cpu, &leader_fd);

	return fd < 0 ? fd : 0;
}

static int try_sampling(const struct event_plan *plan, const struct planned_event *event, int cpu)
{
	struct perf_event_attr attr = eager_attr(plan->source, event);
	scoped_fd leader_fd = -1;
	scoped_fd fd = open_in_group(plan, event, &attr, cpu, &leader_fd);

	if (fd < 0)
		return fd;
	if (leader_fd >= 0)
		ioctl(leader_fd, PERF_EVENT_IOC_ENABLE, 0);
	return await_sample_on(cpu, &(struct tried_event){ .fd = fd, .attr = &attr },
			       event->role == EVENT_TRACE);
}

static void drop_event(struct event_plan *plan, struct planned_event *event)
{
	size_t after = plan->events.items + --plan->events.count - event;

	memmove(event, event + 1, after * sizeof(*event));
}

static int give_up(struct event_plan *plan, const struct planned_event *event, int error)
{
	plan->note[0] = '\0';
	if (error == -ENODATA)
		plan_note(plan, "%s opens but delivers no samples", event->name);
	else if (error == -EFAULT)
		plan_note(plan, "%s delivers samples with no addresses", event->name);
	else
		plan_note(plan, "%s does not open: %s", event->name, event_failure_cause(error));
	return error;
}

int plan_try(struct event_plan *plan)
{
	struct cpu_set online = { 0 };
	bool sampled = false;

	cpu_set_online(&online);
	for (size_t i = 0; i < plan->events.count; i++) {
		struct planned_event *event = &plan->events.items[i];
		int cpu = first_cpu(event, &online);

		if (event->role == EVENT_LEADER || cpu < 0)
			continue;
		int error = try_opening(plan, event, cpu);

		if (error && event->counts_stores) {
			plan_note(plan, "stores are not sampled: %s", event_failure_cause(error));
			plan->takes_turns = false;
			drop_event(plan, &plan->events.items[i--]);
			continue;
		}
		if (!error && !sampled)
			error = try_sampling(plan, event, cpu);
		if (error)
			return give_up(plan, event, error);
		sampled = true;
	}
	return 0;
}
