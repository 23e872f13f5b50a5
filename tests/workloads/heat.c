/*
 * Works on a planted hot range inside a large mapping.
 *
 *	heat gather|chase|scan|code MAPPING_KIB HOT_OFFSET_KIB HOT_KIB [WORD...]
 *
 * huge, nohuge: madvise the mapping.   sparse: leave all but the hot range untouched.
 * half: with huge, the first half of the mapping gets base pages all the same.
 * skew, trickle: one gather in 64, or in 512, goes anywhere.   fork: fork after each 40 ms of work.
 * shared: it is shared memory.   locked: by mlock().   pinned: a pipe holds its first page.
 * workers: three children do the work, each with shared memory at another address or with a mapping
 * of its own, and the parent idles. Their pids follow the address.
 * spread: the items of a chase lie in equal slices, one in each region of the mapping.
 * driven: for each number on standard input do that many batches, and print their CPU nanoseconds.
 *
 * The first line of output is the mapping's address. HOT_KIB and MAPPING_KIB are powers of two.
 * SIGUSR1 unmaps the memory, prints a line, and idles. SIGUSR2 forks an idle child, and prints its
 * pid.
 */
#include <fcntl.h>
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
	WORKERS = 3,
	ALIGNMENT = 32 << 20,
};

struct item {
	struct item *next;
	uint64_t value;
	char rest[48];
};

static struct item *all, *hot, *cursor;
static uint64_t all_count, hot_count, state = 1, scanned;
static volatile uint64_t sink;
static volatile sig_atomic_t told_to_unmap, told_to_fork;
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

static void *aligned_room(size_t bytes)
{
	char *room = mmap(NULL, bytes + 2UL * ALIGNMENT, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return room + ALIGNMENT - (uintptr_t)room % ALIGNMENT;
}

static void check(bool worked, const char *what)
{
	if (worked)
		return;
	perror(what);
	exit(1);
}

static struct item *hot_item(uint64_t i, uint64_t slices)
{
	return &hot[i + i / (hot_count / slices) * (all_count / slices)];
}

static void map_items(uint64_t hot_offset, bool code)
{
	size_t bytes = all_count * sizeof(*all);
	int kind = has("shared") ? MAP_SHARED : MAP_PRIVATE, ends[2];

	all = mmap(aligned_room(bytes), bytes, PROT_READ | PROT_WRITE | (code ? PROT_EXEC : 0),
		   kind | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
	check(all != MAP_FAILED, "mmap");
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
	uint64_t slices = has("spread") ? bytes / huge_page_bytes() : 1;

	/* A congruential step of full period: one cycle through every item. */
	for (uint64_t i = 0; i < hot_count; i++)
		hot_item(i, slices)->next =
			hot_item((i * 1664525 + 1013904223) & (hot_count - 1), slices);
	if (code)
		write_stubs();
	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	check(!has("locked") || !mlock(all, bytes), "mlock");
	check(!has("pinned") ||
		      (!pipe(ends) && vmsplice(ends[1], &(struct iovec){ all, 1 }, 1, 0) == 1),
	      "vmsplice");
}

/* Returns in each worker, once it has its memory. */
static void start_workers(uint64_t hot_offset)
{
	size_t bytes = all_count * sizeof(*all);
	pid_t pids[WORKERS];
	int ready[2];

	check(!pipe(ready), "pipe");
	/* As a server's first process, it keeps shared memory with no page of it mapped. */
	if (has("shared"))
		madvise(all, bytes, MADV_DONTNEED);
	for (int i = 0; i < WORKERS; i++) {
		if ((pids[i] = fork_follower()))
			continue;
		if (has("shared")) {
			all = mremap(all, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
				     aligned_room(bytes + (size_t)i * ALIGNMENT));
			check(all != MAP_FAILED, "mremap");
			hot = all + hot_offset;
		} else {
			map_items(hot_offset, false);
		}
		close(ready[1]);
		return;
	}
	close(ready[1]);
	check(!read(ready[0], ready, 1), "read");
	printf("%p %d %d %d\n", (void *)all, pids[0], pids[1], pids[2]);
	while (wait(NULL) > 0)
		;
	pause();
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
	*(number == SIGUSR1 ? &told_to_unmap : &told_to_fork) = 1;
}

static void fork_idle_child(void)
{
	told_to_fork = 0;
	if (fork_follower())
		return;
	printf("%d\n", getpid());
	pause();
}

static void work(void (*batch)(void))
{
	for (double next_fork = 0; !told_to_unmap;) {
		batch();
		if (told_to_fork)
			fork_idle_child();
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
	uint64_t hot_offset = strtoull(argv[3], NULL, 10) * per_kib;

	setlinebuf(stdout);
	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_signal);
	if (!has("workers") || has("shared"))
		map_items(hot_offset, has("code"));
	if (has("workers"))
		start_workers(hot_offset);
	else
		printf("%p\n", (void *)all);
	(has("driven") ? serve : work)(batch);
	return 0;
}
