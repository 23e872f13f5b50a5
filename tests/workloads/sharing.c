/* sharing MODE SECONDS: threads that do, or do not, contend for a cache line. */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdalign.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

enum {
	BURST = 1 << 16,
	FLOOD_BYTES = 64 * MIB,
};

struct stats {
	long hits, misses, total;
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

BURST_OF(keep_hits, s->hits = 1)
BURST_OF(keep_misses, s->misses = 1)

static void spin_a_while(int steps)
{
	for (int i = 0; i < steps; i++)
		__asm__ volatile("");
}

BURST_OF(set_hits_rarely, (spin_a_while(300), s->hits = i))

static LOOP void add_own_and_total(volatile struct stats *s, volatile long *own)
{
	for (int i = 0; i < BURST; i++) {
		__atomic_fetch_add(own, 1, __ATOMIC_RELAXED);
		__atomic_fetch_add(&s->total, 1, __ATOMIC_RELAXED);
	}
}

static void add_hits_and_total(volatile struct stats *s)
{
	add_own_and_total(s, &s->hits);
}

static void add_misses_and_total(volatile struct stats *s)
{
	add_own_and_total(s, &s->misses);
}

/* As a pool runs tasks: each slot has one user at a time, and both threads use both. */
static LOOP void run_tasks(volatile struct stats *s)
{
	static alignas(128) unsigned int arrivals;
	static __thread unsigned int rounds;
	unsigned int arrival = __atomic_fetch_add(&arrivals, 1, __ATOMIC_SEQ_CST);
	volatile struct slot *slot = &s->slots[(arrival ^ (arrival / 2 * 2654435761U) >> 31) & 1];

	rounds++;
	while (__atomic_load_n(&arrivals, __ATOMIC_SEQ_CST) < 2 * rounds)
		if (cpu_seconds() >= seconds)
			return; /* the other may still be at this slot */
	for (int i = 0; i < BURST / 4; i++)
		__atomic_fetch_add(&slot->count, 1, __ATOMIC_RELAXED);
}

/* Its samples all fall where it holds the lock, so that nobody else can write. */
static LOOP void spin_lock_and_add(volatile struct stats *s)
{
	for (int i = 0; i < BURST / 8; i++) {
		while (__atomic_exchange_n(&s->total, 1, __ATOMIC_ACQUIRE))
			;
		s->hits++;
		__atomic_store_n(&s->total, 0, __ATOMIC_RELEASE);
		spin_a_while(100);
	}
}

static sem_t turns[2];

/* A millisecond or two, while the other thread sleeps. */
static void take_turn(int own, void (*burst)(volatile struct stats *s), volatile struct stats *s)
{
	sem_wait(&turns[own]);
	for (int i = 0; i < 4; i++)
		burst(s);
	sem_post(&turns[!own]);
}

static void hits_in_turn(volatile struct stats *s)
{
	take_turn(0, add_hits, s);
}

static void misses_in_turn(volatile struct stats *s)
{
	take_turn(1, add_misses, s);
}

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
	{ "mixed", { add_hits_and_total, add_misses_and_total }, 1, 0 },
	{ "tasks", { run_tasks, run_tasks }, 1, 0 },
	{ "rare-writer", { read_misses, set_hits_rarely }, 1, 0 },
	{ "rare-true", { read_hits, set_hits_rarely }, 1, 0 },
	{ "equal-stores", { keep_hits, keep_misses }, 1, 0 },
	{ "equal-processes", { keep_hits, keep_misses }, 1, 1 },
	{ "spin-lock", { spin_lock_and_add, spin_lock_and_add }, 1, 0 },
	{ "turns", { hits_in_turn, misses_in_turn }, 1, 0 },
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
	/* The other thread may have turns left. */
	for (int i = 0; i < BURST; i++)
		sem_post(&turns[!second]);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	while (argc == 3 && strcmp(mode->name, argv[1]) != 0)
		if (++mode == modes + sizeof(modes) / sizeof(*modes))
			return 2;
	seconds = argc == 3 ? strtod(argv[2], NULL) : 1;
	sem_init(&turns[0], 0, 1);
	sem_init(&turns[1], 0, 0);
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
