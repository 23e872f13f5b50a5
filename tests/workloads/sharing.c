/* sharing MODE SECONDS: threads that do, or do not, contend for a cache line. */
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

enum {
	BURST = 1 << 16,
	FLOOD_BYTES = 64 * MIB,
};

struct stats {
	long hits, misses;
	alignas(64) long padded; /* in the same 128 bytes */
	alignas(128) struct slot {
		long count;
	} slots[2];
};

static volatile struct stats *stats;
static volatile long *cold;
static double seconds;
static cpu_set_t allowed;

/* To the first or the second of the CPUs that we may use. */
static void move_to(int which)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !which--)
			CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

#define BURST_OF(name, statement)                                                                  \
	static LOOP void name(volatile struct stats *s)                                            \
	{                                                                                          \
		for (int i = 0; i < BURST; i++)                                                    \
			statement;                                                                 \
	}

BURST_OF(add_hits, __atomic_fetch_add(&s->hits, 1, __ATOMIC_RELAXED))
BURST_OF(add_misses, __atomic_fetch_add(&s->misses, 1, __ATOMIC_RELAXED))
BURST_OF(add_padded, __atomic_fetch_add(&s->padded, 1, __ATOMIC_RELAXED))
BURST_OF(bump_hits, s->hits++)
BURST_OF(bump_misses, s->misses++)
BURST_OF(set_hits, s->hits = i)
BURST_OF(set_misses, s->misses = i)
BURST_OF(read_hits, (void)s->hits)
BURST_OF(read_misses, (void)s->misses)
BURST_OF(add_first_slot, __atomic_fetch_add(&s->slots[0].count, 1, __ATOMIC_RELAXED))
BURST_OF(add_second_slot, __atomic_fetch_add(&s->slots[1].count, 1, __ATOMIC_RELAXED))

static void lock_and_add(volatile struct stats *s)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	for (int i = 0; i < BURST; i++) {
		pthread_mutex_lock(&lock);
		s->hits++;
		pthread_mutex_unlock(&lock);
	}
}

static void wander(volatile struct stats *s)
{
	static int turn;

	move_to(turn++ % 2);
	add_hits(s);
	move_to(turn % 2);
	add_misses(s);
}

/* Most of the time goes to lines that are never met again. */
static LOOP void touch_cold_lines(void)
{
	static __thread uint64_t state;

	state += (uintptr_t)&state;
	for (int i = 0; i < 2 * BURST; i++)
		__atomic_fetch_add(&cold[next_random(&state) % (FLOOD_BYTES / sizeof(long))], 1,
				   __ATOMIC_RELAXED);
}

static void flood_and_hits(volatile struct stats *s)
{
	touch_cold_lines();
	add_hits(s);
}

static void flood_and_misses(volatile struct stats *s)
{
	touch_cold_lines();
	add_misses(s);
}

static const struct mode {
	const char *name;
	void (*work[2])(volatile struct stats *s);
	int second_cpu, forks;
} modes[] = {
	{ "false", { add_hits, add_misses }, 1, 0 },
	{ "plain", { bump_hits, bump_misses }, 1, 0 },
	{ "stores", { set_hits, set_misses }, 1, 0 },

{ "mutex", { lock_and_add, lock_and_add }, 1, 0 },
{ "reader", { add_hits, read_misses }, 1, 0 },
	{ "array", { add_first_slot, add_second_slot }, 1, 0 },
	{ "flood", { flood_and_hits, flood_and_misses }, 1, 0 },
	{ "processes", { add_hits, add_misses }, 1, 1 },
	{ "true", { add_hits, add_hits }, 1, 0 },
	{ "padded", { add_hits, add_padded }, 1, 0 },
	{ "read-only", { read_hits, read_misses }, 1, 0 },
	{ "one-cpu", { add_hits, add_misses }, 0, 0 },
	{ "wanderer", { wander, NULL }, 1, 0 },
}, *mode = modes;

static void *work(void *second)
{
	move_to(second ? mode->second_cpu : 0);
	while (mode->work[!!second] && cpu_seconds() < seconds)
		for (int i = 0; i < 4; i++)
			mode->work[!!second](stats);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	while (argc == 3 && strcmp(mode->name, argv[1]) != 0)
		if (++mode == modes + sizeof(modes) / sizeof(*modes))
			return 2;
	seconds = argc == 3 ? strtod(argv[2], NULL) : 1;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	stats = mmap(NULL, sizeof(*stats), PROT_READ | PROT_WRITE,
		     (mode->forks ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS, -1, 0);
	cold = map_advised(FLOOD_BYTES, MADV_HUGEPAGE);
	if (mode->forks) {
		work(fork() ? NULL : &thread);
		wait(NULL);
		return 0;
	}
	pthread_create(&thread, NULL, work, &thread);
	work(NULL);
	return pthread_join(thread, NULL);
}
