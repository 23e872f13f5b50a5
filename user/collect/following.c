#include "collect/following.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "util/log.h"

#define SHED_INTERVAL_NS (100 * NS_PER_MS)
/* The kernel tells what a full ring has lost only once there is room again. */
#define DISCARD_INTERVAL_NS (2 * NS_PER_SECOND)

enum {
	ALL_CODE_RINGS_BYTES = 16 << 20,
	/* A thread has an event for each CPU, and each adds about 2 us to the start of another. */
	MOST_CPUS_FOR_THREADS = 64,
	MOST_THREAD_EVENTS = 8192,
	LISTINGS_OF_THREADS = 3,
	/* The limits are for two CPUs at the agent's default rate. */
	USUAL_SAMPLES_PER_SECOND = 2 * 49,
	MS_PER_MINUTE = 300,
	SAVED_MS = 40,
};

void following_init(struct following *following, unsigned int cpu_count, int epoll_fd)
{
	following->cpu_count = cpu_count;
	following->cpus = mem_alloc(cpu_count, sizeof(*following->cpus));
	following->epoll_fd = epoll_fd;
}

void following_deinit(struct following *following)
{
	free(following->cpus);
	vec_free(&following->first_pids);
	announcements_deinit(&following->announcements);
	*following = (struct following){ 0 };
}

/* Declares `cpu`, a pointer to each open one in turn. */
#define each_open_cpu(cpu, following)                                                              \
	for (struct followed_cpu *cpu = (following)->cpus;                                         \
	     cpu < (following)->cpus + (following)->cpu_count; cpu++)                              \
		if (cpu->code.control)

static unsigned int count_open_cpus(const struct following *following)
{
	unsigned int count = 0;

	each_open_cpu(cpu, following)
		count++;
	return count;
}

static int open_ring(const struct following *following, struct announcement_ring *ring, int cpu,
		     bool is_for_data)
{
	size_t bytes = LARGEST_CODE_RING_BYTES;

	while (bytes * following->cpu_count > ALL_CODE_RINGS_BYTES && bytes > (size_t)getpagesize())
		bytes /= 2;
	int error = announcement_ring_open(ring, cpu, is_for_data ? 2 * bytes : bytes);

	ring->is_for_data = is_for_data;
	if (!error && epoll_ctl(following->epoll_fd, EPOLL_CTL_ADD, ring->fd,
				&(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return error;
}

static int listen_to_all(const struct following *following, struct followed_cpu *cpu)
{
	int error = open_ring(following, &cpu->data, cpu->code.cpu, true)
			    ?: announcement_ring_listen(&cpu->data, -1, ANNOUNCE_ALL);

	/* With no room for a second ring, one takes all. */
	if (error)
		announcement_ring_close(&cpu->data);
	error = announcement_ring_listen(&cpu->code, -1, error ? ANNOUNCE_ALL : ANNOUNCE_CODE);
	if (!error)
		announcement_ring_hush(&cpu->code, 1);
	return error;
}

int following_open_cpu(struct following *following, unsigned int number)
{
	struct followed_cpu *cpu = &following->cpus[number];
	int error = open_ring(following, &cpu->code, (int)number, false);

	return error || !following->is_wide ? error : listen_to_all(following, cpu);
}

void following_close_cpu(struct following *following, unsigned int number)
{
	announcement_ring_close(&following->cpus[number].code);
	announcement_ring_close(&following->cpus[number].data);
}

static int listen_to_machine(struct following *following)
{
	int first_error = 0;

	following->is_wide = true;
	following->announcements.passers.sampled = following->sampled;
	each_open_cpu(cpu, following) {
		int error = listen_to_all(following, cpu);

		/* It went offline just now. */
		first_error = first_error ?: error == -ENODEV ? 0 : error;
	}
	return first_error;
}

/* Adds those that `threads` lacks. */
static void list_threads(const struct following *following, struct table *threads)
{
	vec_each(pid, &following->first_pids) {
		scoped_free char *path = str_format("/proc/%u/task", *pid);
		scoped_dir *folder = opendir(path);

		for (struct dirent *entry; folder && (entry = readdir(folder));) {
			int tid = (int)strtol(entry->d_name, NULL, 10);

			if (tid)
				table_intern(threads, &tid);
		}
	}
}

static bool listen_to_thread(struct following *following, int tid)
{
	each_open_cpu(cpu, following) {
		int error = announcement_ring_listen(&cpu->code, tid, ANNOUNCE_ALL);

		if (error)
			return error == -ESRCH;
	}
	return true;
}

static bool listen_to_threads(struct following *following)
{
	scoped(table_clear) struct table threads = TABLE_SET(int);
	uint64_t cpus = count_open_cpus(following);
	struct rlimit descriptors;
	uint32_t heard = 0;

	if (!following->first_pids.count || cpus > MOST_CPUS_FOR_THREADS ||
	    getrlimit(RLIMIT_NOFILE, &descriptors))
		return false;
	/* A thread may start another before its turn comes. */
	for (int i = 0; i < LISTINGS_OF_THREADS; i++) {
		list_threads(following, &threads);
		if (heard == threads.count)
			break;
		if (threads.count * cpus > MIN(MOST_THREAD_EVENTS, descriptors.rlim_cur / 2))
			return false;
		while (heard < threads.count)
			if (!listen_to_thread(following, *(int *)table_at(&threads, ++heard)))
				return false;
	}
	log_debug("following %u threads", heard);
	return true;
}

int following_start(struct following *following)
{
	if (listen_to_threads(following))
		return 0;
	each_open_cpu(cpu, following)
		announcement_ring_hush(&cpu->code, 0);
	int error = listen_to_machine(following);

	return error ? fail(error, "cannot open the event that announces processes: %s.%s",
			    strerror(-error), error == -EMFILE ? " Raise `ulimit -n`." : "")
		     : 0;
}

void following_limit(struct following *following, struct tracker *tracker, uint64_t frequency_hz)
{
	uint64_t cpus = count_open_cpus(following);
	unsigned int scale = MAX(cpus * frequency_hz / USUAL_SAMPLES_PER_SECOND, howmany(cpus, 2));

	following->allowance =
		allowance_of((uint64_t)scale * MS_PER_MINUTE, (uint64_t)scale * SAVED_MS);
	tracker_limit(tracker, scale);
}

static void read_rings(struct following *following, struct tracker *tracker, uint64_t until_ns)
{
	each_open_cpu(cpu, following) {
		if (following->reading != READS_NOTHING)
			announcements_take(&following->announcements, &cpu->code);
		if (following->reading == READS_ALL)
			announcements_take(&following->announcements, &cpu->data);
	}
	announcements_apply(&following->announcements, tracker, until_ns);
}

void following_widen(struct following *following, struct tracker *tracker)
{
	if (!following->is_wide) {
		int error = listen_to_machine(following);

		log_debug("following all processes");
		if (error)
			log_warning(
				"cannot open the event that announces processes: %s. Short-lived ones may lack names.",
				strerror(-error));
	}
	read_rings(following, tracker, now_ns());
	tracker_distrust(tracker);
}

/* Data mappings are given up first. Each step back up waits for some savings. */
static enum reading affordable_reading(struct following *following)
{
	int64_t left_ns = allowance_left_ns(&following->allowance);
	int64_t step_ns = following->allowance.most_ns / 4;

	if (left_ns > (following->reading == READS_ALL ? 2 : 3) * step_ns)
		return READS_ALL;
	return left_ns > (following->reading == READS_NOTHING ? step_ns : 0) ? READS_CODE
									     : READS_NOTHING;
}

/* Empties the rings that are not being read. */
static void discard_unread(struct following *following)
{
	each_open_cpu(cpu, following) {
		if (following->reading == READS_NOTHING)
			announcements_discard(&following->announcements, &cpu->code);
		if (following->reading != READS_ALL)
			announcements_discard(&following->announcements, &cpu->data);
	}
	following->discarded_ns = now_ns();
}

static void set_reading(struct following *following, struct tracker *tracker, enum reading reading)
{
	/* The targets' own flood must not share a ring with their code. */
	if (!following->is_wide)
		following_widen(following, tracker);
	discard_unread(following);
	if (following->reading == READS_NOTHING || reading == READS_NOTHING)
		tracker_distrust(tracker);
	tracker_distrust_data(tracker, now_ns());
	following->reading = reading;
}

void following_announce(struct following *following, struct tracker *tracker)
{
	uint64_t begun = allowance_begin(&following->allowance), now = now_ns();

	/* BPF's records from before the last time have long been handled. */
	if (now > following->shed_ns + SHED_INTERVAL_NS) {
		tracker_shed(tracker, following->shed_ns);
		following->shed_ns = now;
	}
	read_rings(following, tracker, now);
	if (following->reading == READS_NOTHING)
		tracker_distrust_code(tracker, now);
	else if (following->reading == READS_CODE)
		tracker_distrust_data(tracker, now);
	enum reading reading = affordable_reading(following);

	if (reading != following->reading)
		set_reading(following, tracker, reading);
	else if (now > following->discarded_ns + DISCARD_INTERVAL_NS)
		discard_unread(following);
	allowance_charge(&following->allowance, begun);
}

static bool is_first_pid(const struct following *following, uint32_t pid)
{
	vec_each(first, &following->first_pids)
		if (*first == pid)
			return true;
	return false;
}

void following_meet(struct following *following, struct tracker *tracker,
		    const struct first_sight *sight)
{
	if (!following->is_wide &&
	    !tracker_saw_start(tracker, sight, is_first_pid(following, sight->pid)))
		following_widen(following, tracker);
	tracker_meet(tracker, sight);
}
