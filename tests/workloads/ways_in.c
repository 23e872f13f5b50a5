/*
 * Loops whose stall shows at a join, at a function's entry, or with no plain address. Each waits
 * for a type of its own. Usage: ways_in SECONDS LOOP...
 */
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "workload.h"

enum {
	TABLE_BYTES = 64 * MIB,
	SLOTS = TABLE_BYTES / 64,
	TURNS = 20000,
};

#define SLOT(name, member)                                                                         \
	struct name {                                                                              \
		long before;                                                                       \
		member;                                                                            \
		long after[6];                                                                     \
	}

SLOT(joined, long value);
SLOT(compared, long key);
SLOT(hook, long (*run)(long));
SLOT(awaited, long value);
SLOT(gathered, long value);

struct frame {
	char bytes[1024];
};

struct scratch {
	char bytes[1024];
};

static struct {
	long hits, misses;
} __attribute__((aligned(64))) counts;
static volatile __attribute__((aligned(64))) int is_counting = 1;
static double seconds;

/* Ends a basic block that the compiler cannot copy or turn into a select. */
#define meet(value) __asm__ volatile("" : "+r"(value))

LOOP long load_before_join(const struct joined *table, uint64_t state)
{
	long sum = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		const struct joined *item = &table[next_random(&state) % SLOTS];
		long value = 0;

		meet(item);
		if (__builtin_expect(turn % 512, 1))
			value = item->value;
		meet(value);
		state += value;
		sum += value;
	}
	return sum;
}

LOOP long compare_and_branch(const struct compared *table, uint64_t state, long key)
{
	for (int turn = 0; turn < TURNS; turn++)
		if (table[next_random(&state) % SLOTS].key == key)
			is_counting = 0;
	return (long)state;
}

LOOP long increment(long value)
{
	return value + 1;
}

LOOP long call_through_table(const struct hook *table, uint64_t state)
{
	for (int turn = 0; turn < TURNS; turn++)
		state += table[next_random(&state) % SLOTS].run(turn);
	return (long)state;
}

LOOP long jump_through_table(const struct hook *hook, long value)
{
	return hook->run(value);
}

LOOP long jump_after_branch(const struct hook *hook, long value)
{
	meet(value);
	if (value < 0)
		return increment(value * value);
	return hook->run(value);
}

#define CALLER(callee)                                                                             \
	LOOP long call_##callee(const struct hook *table, uint64_t state)                          \
	{                                                                                          \
		for (int turn = 0; turn < TURNS; turn++)                                           \
			state += callee(&table[next_random(&state) % SLOTS], turn);                \
		return (long)state;                                                                \
	}

CALLER(jump_through_table)
CALLER(jump_after_branch)

LOOP uint64_t mask_in_register(const volatile uint64_t *table, uint64_t state, uint64_t mask)
{
	meet(mask);
	for (int turn = 0; turn < TURNS; turn++) {
		uint64_t index = next_random(&state) & mask;

		state += table[index];
	}
	return state;
}

LOOP long prefetch(const struct awaited *table, uint64_t state)
{
	for (int turn = 0; turn < TURNS; turn++)
		__builtin_prefetch(&table[next_random(&state) % SLOTS].value);
	return (long)state;
}

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx2"))) LOOP long gather(const struct gathered *table, uint64_t state)
{
	__m256i sum = _mm256_setzero_si256();
	long words[4];

	for (int turn = 0; turn < TURNS; turn++) {
		for (int lane = 0; lane < 4; lane++)
			words[lane] = (long)(next_random(&state) % SLOTS * 8);
		__asm__ volatile("" : : "r"(words) : "memory");
		sum += _mm256_i64gather_epi64((const long long *)&table->value,
					      _mm256_loadu_si256((const void *)words), 8);
	}
	return sum[0] + sum[3];
}

static inline __attribute__((always_inline)) void move_string(void *to, const void *from)
{
	size_t words = sizeof(struct frame) / 8;

	__asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
}

LOOP long move_in(struct frame *table, uint64_t state, struct scratch *scratch)
{
	for (int turn = 0; turn < TURNS; turn++)
		move_string(scratch, &table[next_random(&state) % (TABLE_BYTES / sizeof(*table))]);
	return (long)state;
}

LOOP long move_out(struct frame *table, uint64_t state, struct scratch *scratch)
{
	for (int turn = 0; turn < TURNS; turn++)
		move_string(&table[next_random(&state) % (TABLE_BYTES / sizeof(*table))], scratch);
	return (long)state;
}
#endif

#define COUNTER(name, field)                                                                       \
	LOOP void *name(void *unused)                                                              \
	{                                                                                          \
		while (cpu_seconds() < seconds)                                                    \
			for (long turn = 0; turn < TURNS; turn++) {                                \
				if (__builtin_expect(is_counting, 1))                              \
					__atomic_fetch_add(&counts.field, 1, __ATOMIC_RELAXED);    \
				meet(turn);                                                        \
			}                                                                          \
		return unused;                                                                     \
	}

COUNTER(count_hits, hits)
COUNTER(count_misses, misses)

static void count_on_two_cpus(void)
{
	void *(*const counters[])(void *) = { count_hits, count_misses };
	pthread_t threads[2];
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0, i = 0; i < 2; cpu = (cpu + 1) % CPU_SETSIZE) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		pthread_create(&threads[i], NULL, counters[i], NULL);
		pthread_setaffinity_np(threads[i++], sizeof(one), &one);
	}
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

#define RUN(loop, ...)                                                                             \
	for (double end = cpu_seconds() + seconds; !strcmp(name, #loop) && cpu_seconds() < end;)   \
	state += loop(table, state, ##__VA_ARGS__) | 1

static uint64_t run(const char *name, void *table, uint64_t state)
{
	RUN(load_before_join);
	RUN(compare_and_branch, is_counting + 7);
	RUN(call_through_table);
	RUN(call_jump_through_table);
	RUN(call_jump_after_branch);
	RUN(mask_in_register, TABLE_BYTES / 8 - 1);
	RUN(prefetch);
#ifdef __x86_64__
	struct scratch *scratch = malloc(sizeof(*scratch));

	RUN(gather);
	RUN(move_in, scratch);
	RUN(move_out, scratch);
	free(scratch);
#endif
	if (!strcmp(name, "count"))
		count_on_two_cpus();
	return state;
}

int main(int argc, char **argv)
{
	struct hook *table = map_advised(TABLE_BYTES, MADV_NOHUGEPAGE);
	uint64_t state = 1;

	seconds = strtod(argv[1], NULL);
	for (int i = 0; i < SLOTS; i++)
		table[i].run = increment;
	for (int i = 2; i < argc; i++)
		state = run(argv[i], table, state);
	return !state;
}
