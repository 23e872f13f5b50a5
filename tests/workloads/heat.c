/*
 * Works on a planted hot range inside a large mapping.
 *
 *	heat gather|chase|scan|code MAPPING_KIB HOT_OFFSET_KIB HOT_KIB [WORD...]
 *
 * huge, nohuge: madvise the mapping.   sparse: leave all but the hot range untouched.
 * half: with huge, the first half of the mapping gets base pages all the same.
 * skew, trickle: one gather in 64, or in 512, goes anywhere.   fork: fork after each 40 ms of work.
 * driven: for each number on standard input do that many batches, and print their CPU nanoseconds.
 *
 * The first line of output is the mapping's address. HOT_KIB and MAPPING_KIB are powers of two.
 * SIGUSR1 unmaps the memory, prints a line, and idles.
 */
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

enum {
	BATCH = 1 << 16,
	SKEW = 64,
	TRICKLE = 512,
	STUB_BYTES = 4096,
};

struct item {
	struct item *next;
	uint64_t value;
	char rest[48];
};

static struct item *all, *hot, *cursor;
static uint64_t all_count, hot_count, state = 1, scanned;
static volatile uint64_t sink;
static volatile sig_atomic_t told_to_unmap;
static char **words;

static bool has(const char *word)
{
	for (char **at = words; *at; at++)
		if (strcmp(*at, word) == 0)
			return true;
	return false;
}

static LOOP void gather_from(const struct item *items, uint64_t count, int reads)
{
	uint64_t random = state, sum = 0;

	for (int i = 0; i < reads; i++)
		sum += items[next_random(&random) & (count - 1)].value;
	state = random;
	sink = sum;
}

static void gather(void)
{
	gather_from(hot, hot_count, BATCH);
	if (has("skew") || has("trickle"))
		gather_from(all, all_count, BATCH / (has("skew") ? SKEW : TRICKLE));
}

static LOOP void chase(void)
{
	struct item *item = cursor;

	for (int i = 0; i < BATCH / 8; i++)
		item = item->next;
	cursor = item;
}

static LOOP void scan_from(const struct item *items, uint64_t count)
{
	uint64_t sum = 0;

	for (uint64_t i = 0; i < count; i++)
		sum += items[i].value;
	sink = sum;
}

static void scan(void)
{
	uint64_t count = hot_count < BATCH ? hot_count : BATCH;

	scan_from(hot + scanned % hot_count, count);
	scanned += count;
}

static void call_stubs(void)
{
	uint64_t stubs = hot_count * sizeof(*hot) / STUB_BYTES;

	for (int i = 0; i < BATCH / 64; i++)
		((void (*)(void))((char *)hot + next_random(&state) % stubs * STUB_BYTES))();
}

/* Each page is a function that does nothing, at length. */
static void write_stubs(void)
{
#if defined(__x86_64__)
	const uint32_t nothing = 0x90909090, leave = 0xc3c3c3c3;
#else
	const uint32_t nothing = 0xd503201f, leave = 0xd65f03c0;
#endif
	size_t bytes = hot_count * sizeof(*hot);

	for (size_t at = 0; at < bytes; at += sizeof(nothing))
		memcpy((char *)hot + at, (at + sizeof(nothing)) % STUB_BYTES ? &nothing : &leave,
		       sizeof(nothing));
	__builtin___clear_cache((char *)hot, (char *)hot + bytes);
}

static void map_items(uint64_t hot_offset, bool code)
{
	size_t bytes = all_count * sizeof(*all), alignment = 32 << 20;
	char *room = mmap(NULL, bytes + 2 * alignment, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	all = mmap(room + alignment - (uintptr_t)room % alignment, bytes,
		   PROT_READ | PROT_WRITE | (code ? PROT_EXEC : 0),
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
	if (room == MAP_FAILED || all == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	hot = cursor = all + hot_offset;
	/* Base pages even where THP is always on, and yet free to be collapsed later. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (has("half"))
		memset(all, 0, bytes / 2);
	prctl(PR_SET_THP_DISABLE, !has("huge"), 0, 0, 0);
	if (has("huge") || has("nohuge"))
		madvise(all, bytes, has("huge") ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	for (uint64_t i = 0; i < all_count && !has("sparse"); i += 4096 / sizeof(*all))
		all[i].value = i;
	/* A congruential step of full period: one cycle through every item. */
	for (uint64_t i = 0; i < hot_count; i++)
		hot[i].next = &hot[(i * 1664525 + 1013904223) & (hot_count - 1)];
	if (code)
		write_stubs();
	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
}

static void serve(void (*batch)(void))
{
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		double started = cpu_seconds();

		for (long left = strtol(line, NULL, 10); left > 0; left--)
			batch();
		printf("%.0f\n", 1e9 * (cpu_seconds() - started));
	}
}

static void on_signal(int number)
{
	told_to_unmap = number;
}

static void work(void (*batch)(void))
{
	signal(SIGUSR1, on_signal);
	for (double next_fork = 0; !told_to_unmap;) {
		batch();
		if (!has("fork") || cpu_seconds() < next_fork)
			continue;
		if (!fork())
			_exit(0);
		wait(NULL);
		next_fork = cpu_seconds() + 0.04;
	}
	munmap(all, all_count * sizeof(*all));
	puts("unmapped");
	pause();
}

int main(int argc, char **argv)
{
	const uint64_t per_kib = 1024 / sizeof(struct item);
	void (*batch)(void);

	if (argc < 5)
		return 2;
	words = argv + 1;
	batch = has("chase") ? chase : has("scan") ? scan : has("code") ? call_stubs : gather;
	all_count = strtoull(argv[2], NULL, 10) * per_kib;
	hot_count = strtoull(argv[4], NULL, 10) * per_kib;
	map_items(strtoull(argv[3], NULL, 10) * per_kib, has("code"));
	setlinebuf(stdout);
	printf("%p\n", (void *)all);
	(has("driven") ? serve : work)(batch);
	return 0;
}
