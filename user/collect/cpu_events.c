#include "collect/cpu_events.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "collect/privileges.h"
#include "source/trial.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	TIMER_GAP_NS = 100000,
	ALL_TIMER_GAPS_NS = 2000000,
};

static void close_events(event_list *opened)
{
	vec_each(event, opened)
		close(event->fd);
	vec_free(opened);
}

static void close_beside(struct cpu_events *cpu)
{
	spe_cpu_close(&cpu->spe);
	close_events(&cpu->beside);
}

static void close_cpu(struct machine_events *events, unsigned int number)
{
	struct cpu_events *cpu = &events->cpus[number];

	following_close_cpu(&events->following, number);
	close_beside(cpu);
	close_events(&cpu->samplers);
	cpu->enabled_ns = 0;
}

static int open_samplers(struct machine_events *events, unsigned int number, bool is_beside,
			 const char **failed)
{
	const struct event_plan *plan = is_beside ? &events->plan->beside : &events->plan->main;
	int program_fd = is_beside ? events->beside_program_fd : events->program_fd;
	struct cpu_events *cpu = &events->cpus[number];
	event_list *opened = is_beside ? &cpu->beside : &cpu->samplers;
	int leader_fd = -1;

	vec_each(planned, &plan->events) {
		struct perf_event_attr attr = planned->attr;

		if (!cpu_set_allows(&planned->cpus, number))
			continue;
		attr.disabled = 1;
		*failed = planned->name;
		int fd = event_open(&attr, (int)number, leader_fd);

		if (fd < 0)
			return fd;
		vec_push(opened, { .fd = fd, .is_timed = attr.read_format });
		leader_fd = planned->role == EVENT_LEADER ? fd : -1;
		int error = planned->role == EVENT_TRACE
				    ? spe_cpu_open(&cpu->spe, fd, number, events->epoll_fd)
				    : 0;

		if (error)
			return error;
		if (planned->role == EVENT_SAMPLER && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd))
			return -errno;
	}
	return 0;
}

static void set_sampling(const event_list *opened, bool sampling)
{
	vec_each(event, opened)
		ioctl(event->fd, sampling ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* Where the timer is open. A failure leaves that as it is. */
static int open_beside(struct machine_events *events, unsigned int number, const char **failed)
{
	struct cpu_events *cpu = &events->cpus[number];

	if (!cpu->samplers.count || !events->plan->beside.source)
		return 0;
	int error = open_samplers(events, number, true, failed);

	if (error)
		close_beside(cpu);
	else if (events->sampling)
		set_sampling(&cpu->beside, true);
	return error;
}

static int open_cpu(struct machine_events *events, unsigned int number, const char **failed)
{
	struct cpu_events *cpu = &events->cpus[number];
	int error = following_open_cpu(&events->following, number);

	*failed = "that announces processes";
	if (!error && cpu_set_allows(events->sampled_cpus, number))
		error = open_samplers(events, number, false, failed);
	if (error)
		close_cpu(events, number);
	else if (events->sampling)
		set_sampling(&cpu->samplers, true);
	/* It went offline just now. */
	return error == -ENODEV ? 0 : error;
}

static const char *cure_for(int error)
{
	int64_t paranoia = 0;

	file_read_number(&paranoia, "/proc/sys/kernel/perf_event_paranoid");
	if ((error == -EACCES || error == -EPERM) && paranoia > 2 && !has_capability(CAP_SYS_ADMIN))
		return "With kernel.perf_event_paranoid above 2 this kernel asks for CAP_SYS_ADMIN: add it, or set that sysctl to 2.";
	if (error == -EACCES || error == -EPERM || error == -ENOSYS)
		return "Allow perf_event_open() in the seccomp or security profile. Those of older Podman and CRI-O allow it only with CAP_SYS_ADMIN.";
	if (error == -EMFILE)
		return "Raise `ulimit -n`.";
	if (error == -ENOMEM)
		return "Raise `ulimit -l`, or add CAP_IPC_LOCK.";
	return "`pgbpf doctor` shows what works on this machine.";
}

static void report_failure(enum log_level level, int error, const char *name, unsigned int cpu)
{
	log_write(level, "cannot open the event %s on CPU %u: %s. %s", name, cpu, strerror(-error),
		  cure_for(error));
}

/* On all CPUs or on none. It comes last, so that it takes no memory that the timer needs. */
static void open_all_beside(struct machine_events *events)
{
	for (unsigned int number = 0; number < events->cpu_count; number++) {
		const char *failed = NULL;
		int error = open_beside(events, number, &failed);

		if (!error)
			continue;
		scoped_free char *cause = str_format("%s does not open on CPU %u: %s", failed,
						     number, event_failure_cause(error));

		while (number--)
			close_beside(&events->cpus[number]);
		plan_drop_beside(events->plan, cause);
		return;
	}
}

int machine_events_open(struct machine_events *events)
{
	struct cpu_set online;
	const char *failed;

	events->cpus = mem_alloc(events->cpu_count, sizeof(*events->cpus));
	cpu_set_online(&online);
	following_init(&events->following, events->cpu_count, events->epoll_fd);
	for (unsigned int number = 0; number < events->cpu_count; number++) {
		int error = cpu_set_allows(&online, number) ? open_cpu(events, number, &failed) : 0;

		if (error) {
			report_failure(LOG_LEVEL_ERROR, error, failed, number);
			return error;
		}
	}
	open_all_beside(events);
	return 0;
}

void machine_events_close(struct machine_events *events)
{
	for (unsigned int number = 0; events->cpus && number < events->cpu_count; number++)
		close_cpu(events, number);
	free(events->cpus);
	events->cpus = NULL;
	following_deinit(&events->following);
}

/*
 * Timers that start together keep firing together, and a watch of a cache line sees nothing of a
 * CPU that is in its own interrupt. A sleep could last far longer than this.
 */
static void stagger_timers(unsigned int cpu_count)
{
	uint64_t until_ns = now_ns() + MIN(TIMER_GAP_NS, ALL_TIMER_GAPS_NS / cpu_count);

	while (now_ns() < until_ns)
		;
}

void machine_events_set_sampling(struct machine_events *events, bool sampling)
{
	events->sampling = sampling;
	for (unsigned int number = 0; number < events->cpu_count; number++) {
		set_sampling(&events->cpus[number].samplers, sampling);
		set_sampling(&events->cpus[number].beside, sampling);
		if (sampling && events->cpus[number].samplers.count)
			stagger_timers(events->cpu_count);
	}
}

/* The clock of an event stands still once its CPU has been offline, however briefly. */
static bool still_runs(struct cpu_events *cpu, const struct announcement_ring *ring)
{
	struct {
		uint64_t count, enabled_ns;
	} reading;
	uint64_t before_ns = cpu->enabled_ns;

	if (!ring->control || read(ring->fd, &reading, sizeof(reading)) != sizeof(reading))
		return false;
	cpu->enabled_ns = reading.enabled_ns;
	return reading.enabled_ns != before_ns;
}

void machine_events_follow_hotplug(struct machine_events *events, struct tracker *tracker)
{
	struct cpu_set online;
	const char *failed;

	cpu_set_online(&online);
	for (unsigned int number = 0; number < events->cpu_count; number++) {
		struct cpu_events *cpu = &events->cpus[number];
		const struct announcement_ring *ring = &events->following.cpus[number].code;
		bool is_online = cpu_set_allows(&online, number);

		if (is_online ? still_runs(cpu, ring) : !ring->control)
			continue;
		following_announce(&events->following, tracker);
		close_cpu(events, number);
		int error = is_online ? open_cpu(events, number, &failed)
						?: open_beside(events, number, &failed)
				      : 0;

		if (error && !cpu->warned)
			report_failure(LOG_LEVEL_WARNING, error, failed, number);
		cpu->warned = error;
		/* It ran for a while with nobody listening. */
		if (ring->control)
			following_widen(&events->following, tracker);
	}
}

unsigned int machine_events_sampled_cpus(const struct machine_events *events)
{
	unsigned int count = 0;

	for (unsigned int number = 0; number < events->cpu_count; number++)
		count += events->cpus[number].samplers.count > 0;
	return count;
}

struct pmu_time machine_events_pmu_time(struct machine_events *events)
{
	struct pmu_time sum = { 0 };

	for (unsigned int number = 0; number < events->cpu_count; number++) {
		struct cpu_events *cpu = &events->cpus[number];
		event_list *opened = events->plan->beside.source ? &cpu->beside : &cpu->samplers;

		vec_each(event, opened)
			if (event->is_timed)
				pmu_time_read(event->fd, &event->time, &sum);
	}
	return sum;
}
