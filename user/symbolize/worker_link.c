#include "symbolize/worker_link.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "process/memory.h"
#include "protocol/job.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	REAP_TRIES = 2000,
	REAP_PAUSE_US = 500,
	LEAST_MEMORY_BYTES = 32 << 20,
};

/* From here on, the sandbox's own limits are the lower ones. */
#define AMPLE_MEMORY_BYTES (4ULL << 30)
#define MEMORY_CHECK_NS (5 * NS_PER_SECOND)

const struct worker_limits live_worker_limits = { .step_cpu_ns = 3 * NS_PER_SECOND,
						  .step_wall_ns = 10 * NS_PER_SECOND,
						  .job_cpu_ns = 3 * NS_PER_SECOND,
						  .memory_percent = 25 };

static uint64_t cpu_ns(const struct worker_link *link)
{
	struct timespec used = { 0 };

	if (link->pid)
		clock_gettime(link->cpu_clock, &used);
	return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

/* Not with SIGSTOP, which needs CAP_KILL once the worker is another user. */
static void keep_to_budget(struct worker_link *link, uint64_t used_ns)
{
	uint64_t now = now_ns();

	cpu_budget_charge(link->budget, WORK_NAMING, now,
			  used_ns - MIN(used_ns, link->charged_cpu_ns));
	link->charged_cpu_ns = used_ns;
	if (cpu_budget_allows(link->budget, WORK_NAMING, now))
		return;
	if (!link->budget->waited_ns)
		log_note(
			"naming waits for CPU time, so some snapshots come late and cover more. --cpu-limit allows more.");
	send(link->pause_fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	cpu_budget_wait(link->budget);
	send(link->pause_fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	link->step_start_ns += now_ns() - now;
	link->checked_ns += now_ns() - now;
}

bool worker_link_is_in_time(struct worker_link *link)
{
	uint64_t used = cpu_ns(link);

	keep_to_budget(link, used);
	uint64_t now = now_ns();

	/* We were stopped or frozen ourselves, most likely with the worker. */
	if (now - link->checked_ns > NS_PER_SECOND)
		link->step_start_ns = MIN(now, link->step_start_ns + (now - link->checked_ns));
	link->checked_ns = now;
	if (has_passed(&link->deadline_ns))
		link->failure = FAILURE_DEADLINE;
	else if (used >= link->step_start_cpu_ns + link->limits.step_cpu_ns ||
		 used >= link->job_start_cpu_ns + link->limits.job_cpu_ns)
		link->failure = FAILURE_CPU_TIME;
	else if (now >= link->step_start_ns + link->limits.step_wall_ns)
		link->failure = FAILURE_STALLED;
	return !link->failure;
}

static bool keep_waiting(void *context)
{
	struct worker_link *link = context;
	siginfo_t state = { 0 };

	if (!waitid(P_PID, link->pid, &state, WSTOPPED | WNOHANG) && state.si_pid)
		link->failure = FAILURE_KILLED;
	return worker_link_is_in_time(link);
}

void worker_link_progress(struct worker_link *link)
{
	link->step_start_cpu_ns = cpu_ns(link);
	link->step_start_ns = link->checked_ns = now_ns();
}

/* Only what the loader and the sanitizers read: the rest may hold secrets. */
static void pick_environment(char **picked, size_t room)
{
	static const char *const prefixes[] = { "LD_LIBRARY_PATH=", "ASAN_OPTIONS=",
						"UBSAN_OPTIONS=" };
	size_t count = 0;

	for (char **entry = environ; *entry; entry++) {
		for (size_t i = 0; i < ARRAY_SIZE(prefixes) && count + 1 < room; i++) {
			if (starts_with(*entry, prefixes[i]))
				picked[count++] = *entry;
		}
	}
	picked[count] = NULL;
}

/* It has its own session and blocks the signals that end a run, as the report follows them. */
static int spawn(int channel_fd, int pause_fd, int lifeline_fd, uint64_t memory_bytes, pid_t *pid)
{
	scoped_free char *memory = str_format(WORKER_MEMORY_VARIABLE "=%" PRIu64, memory_bytes);
	char *arguments[] = { "pgbpf", WORKER_ARGUMENT, NULL }, *environment[5] = { memory };
	scoped_fd channel = fcntl(channel_fd, F_DUPFD_CLOEXEC, WORKER_LIFELINE_FD + 1);
	scoped_fd pausing = fcntl(pause_fd, F_DUPFD_CLOEXEC, WORKER_LIFELINE_FD + 1);
	scoped_fd lifeline = fcntl(lifeline_fd, F_DUPFD_CLOEXEC, WORKER_LIFELINE_FD + 1);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t blocked;

	if (channel < 0 || pausing < 0 || lifeline < 0)
		return -errno;
	pick_environment(environment + 1, ARRAY_SIZE(environment) - 1);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGTERM);
	sigaddset(&blocked, SIGHUP);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, channel, WORKER_CHANNEL_FD);
	posix_spawn_file_actions_adddup2(&actions, pausing, WORKER_PAUSE_FD);
	posix_spawn_file_actions_adddup2(&actions, lifeline, WORKER_LIFELINE_FD);
	int error =
		posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -error;
}

static int launch(struct worker_link *link)
{
	int sockets[2], lifeline[2];
	pid_t pid = 0;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return -errno;
	scoped_fd own_socket = sockets[0], its_socket = sockets[1];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return -errno;
	scoped_fd own_pause = sockets[0], its_pause = sockets[1];

	if (pipe2(lifeline, O_CLOEXEC))
		return -errno;
	scoped_fd its_end = lifeline[0], own_end = lifeline[1];
	int error = spawn(its_socket, its_pause, its_end, link->memory_bytes, &pid);

	if (error)
		return error;
	pthread_mutex_lock(&link->lock);
	link->pid = pid;
	clock_getcpuclockid(pid, &link->cpu_clock);
	pthread_mutex_unlock(&link->lock);
	link->lifeline_fd = fd_take(&own_end);
	link->pause_fd = fd_take(&own_pause);
	link->channel = (struct channel){ fd_take(&own_socket), false, keep_waiting, link };
	link->job_start_cpu_ns = link->charged_cpu_ns = 0;
	worker_link_progress(link);
	return 0;
}

static int start(struct worker_link *link)
{
	scoped_message ready = { .fd = -1 };
	int error = launch(link) ?: channel_receive(&link->channel, &ready);
	int sandbox_error = (int)ready.number;

	if (!error && sandbox_error != -ENOSYS)
		error = sandbox_error;
	if (error)
		worker_link_stop(link);
	if (link->failure == FAILURE_KILLED || link->failure == FAILURE_DEADLINE)
		return error;
	if (!link->trouble_told && error)
		log_warning(
			"cannot start the process that reads binaries (%s), so code has no names or types, and the timer finds no addresses.",
			strerror(-error));
	else if (!link->trouble_told && sandbox_error)
		log_note(
			"this kernel has no seccomp filters, so binaries are read with fewer guards");
	link->trouble_told |= error || sandbox_error;
	link->failure = error ? FAILURE_NO_WORKER : FAILURE_NONE;
	return error;
}

/* A worker's limit is fixed, so it is replaced when the room has changed much. */
static void fit_memory(struct worker_link *link)
{
	if (link->pid && now_ns() - link->memory_checked_ns < MEMORY_CHECK_NS)
		return;
	uint64_t room = memory_available_bytes();
	uint64_t bytes = MIN(MAX(room / 100 * link->limits.memory_percent, LEAST_MEMORY_BYTES),
			     AMPLE_MEMORY_BYTES);

	link->memory_checked_ns = now_ns();
	if (bytes < link->memory_bytes / 8 * 7 || bytes > link->memory_bytes / 2 * 3)
		worker_link_stop(link);
	if (!link->pid)
		link->memory_bytes = bytes;
}

int worker_link_begin_job(struct worker_link *link)
{
	char byte;

	if (has_passed(&link->deadline_ns)) {
		link->failure = FAILURE_DEADLINE;
		return -ETIMEDOUT;
	}
	/* An idle worker says nothing, unless it has been killed. */
	if (link->pid && recv(link->channel.fd, &byte, 1, MSG_DONTWAIT) >= 0)
		worker_link_stop(link);
	fit_memory(link);
	link->failure = FAILURE_NONE;
	int error = link->pid ? 0 : start(link);

	worker_link_progress(link);
	link->job_start_cpu_ns = link->step_start_cpu_ns;
	return error;
}

uint64_t worker_link_cpu_ns(struct worker_link *link)
{
	pthread_mutex_lock(&link->lock);
	uint64_t used_ns = link->ended_cpu_ns + cpu_ns(link);

	pthread_mutex_unlock(&link->lock);
	return used_ns;
}

uint64_t worker_link_job_cpu_ns(struct worker_link *link)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) + worker_link_cpu_ns(link);
}

pid_t worker_link_pid(struct worker_link *link)
{
	pthread_mutex_lock(&link->lock);
	pid_t pid = link->pid;

	pthread_mutex_unlock(&link->lock);
	return pid;
}

static enum worker_failure failure_of(int status)
{
	/* We and libdw both exit with 1 when an allocation fails. */
	if (WIFEXITED(status))
		return WEXITSTATUS(status) == EXIT_FAILURE ? FAILURE_MEMORY : FAILURE_CRASH;
	switch (WTERMSIG(status)) {
	case SIGXFSZ:
		return FAILURE_MEMORY;
	case SIGABRT:
	case SIGBUS:
	case SIGFPE:
	case SIGILL:
	case SIGSEGV:
	case SIGSYS:
	case SIGTRAP:
		return FAILURE_CRASH;
	default:
		return FAILURE_KILLED;
	}
}

void worker_link_stop(struct worker_link *link)
{
	pid_t pid = link->pid;
	int status = 0;

	if (!pid)
		return;
	/* Once its socket closes, its status is settled, and our kill leaves it alone. */
	bool has_ended = poll(&(struct pollfd){ link->channel.fd, POLLRDHUP, 0 }, 1, 0) > 0;

	pthread_mutex_lock(&link->lock);
	link->ended_cpu_ns += cpu_ns(link);
	link->pid = 0;
	pthread_mutex_unlock(&link->lock);
	close(link->lifeline_fd);
	close(link->pause_fd);
	close(link->channel.fd);
	/* One that is stuck on a dead mount must not hold us. */
	for (int tries = 0; tries < REAP_TRIES && !waitpid(pid, &status, WNOHANG); tries++) {
		kill(pid, SIGKILL);
		usleep(REAP_PAUSE_US);
	}
	if (!link->failure)
		link->failure = has_ended ? failure_of(status) : FAILURE_CRASH;
}
