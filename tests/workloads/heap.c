/*
 * Follows pointers all over its memory, which it gets as the words say.
 *
 *	heap MIB small|medium|large [thread] [purge] [fork]	from malloc, in such blocks
 *	heap MIB private|shared|dev-shm [CHANGE...]		from mmap
 *	heap MIB churn [CHANGE...]	it maps buffers, touches a page of each, and unmaps them
 *
 * purge: within its first seconds it frees blocks that lie between the others.
 * fork: two children do the reading.   plain: it calls no malloc() between its reads.
 * A CHANGE is one to its code, in the words of a remedy: madvise(MADV_HUGEPAGE), MAP_HUGETLB and
 * so on.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>

#include "workload.h"

enum {
	LINK_BYTES = 256,
	SPARE_BYTES = 128 << 10,
	LIVE_BUFFERS = 16,
};

#define PURGE_SECONDS 3.0

static char **words;
static size_t bytes;
static void **spares;
static size_t spare_count;
static void *volatile sink;

static bool has(const char *word)
{
	for (char **at = words; *at; at++)
		if (strcmp(*at, word) == 0)
			return true;
	return false;
}

static int file_in_dev_shm(void)
{
	int fd = open("/dev/shm", O_RDWR | O_TMPFILE, 0600);

	return ftruncate(fd, (off_t)bytes) ? -1 : fd;
}

static char *map(size_t length)
{
	int fd = has("dev-shm") ? file_in_dev_shm() : -1;
	int flags = (has("shared") || has("dev-shm") ? MAP_SHARED : MAP_PRIVATE) |
		    (has("dev-shm") ? 0 : MAP_ANONYMOUS) | (has("MAP_HUGETLB") ? MAP_HUGETLB : 0);
	char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (memory == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	if (has("madvise(MADV_HUGEPAGE)"))
		madvise(memory, length, MADV_HUGEPAGE);
	if (has("madvise(MADV_NOHUGEPAGE)"))
		madvise(memory, length, MADV_NOHUGEPAGE);
	return memory;
}

/* Returns a link of a ring that visits every block. The count of links is a power of two. */
static void **build_ring(void)
{
	size_t block_bytes = has("small") ? LINK_BYTES : has("medium") ? MIB : bytes;
	size_t count = bytes / LINK_BYTES, per_block = block_bytes / LINK_BYTES;
	bool from_malloc = has("small") || has("medium") || has("large");
	void ***links = mmap(NULL, count * sizeof(*links), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *block = NULL;

	spares = calloc(bytes / MIB, sizeof(*spares));
	for (size_t i = 0; i < count; i++) {
		if (i % per_block == 0)
			block = from_malloc ? malloc(block_bytes) : map(block_bytes);
		if (i % (MIB / LINK_BYTES) == 0 && has("purge"))
			spares[spare_count++] = memset(malloc(SPARE_BYTES), 1, SPARE_BYTES);
		links[i] = memset(block + i % per_block * LINK_BYTES, 1, sizeof(void *));
	}
	for (size_t i = 0; i < count; i++)
		*links[i] = links[(i * 1664525 + 1013904223) & (count - 1)];
	void **first = links[0];

	munmap(links, count * sizeof(*links));
	return first;
}

static LOOP void **chase(void **link)
{
	for (int i = 0; i < 1 << 10; i++) {
		link = *link;
		link = *link;
		link = *link;
		link = *link;
	}
	return link;
}

/* As any program does. It lets the allocator purge, and puts samples in its functions. */
static void use_malloc(void)
{
	for (int i = 0; i < 200; i++) {
		sink = malloc(i % 100 ? 64 : SPARE_BYTES / 2);
		free(sink);
	}
}

static void fork_readers(void)
{
	for (int i = 0; i < 2; i++)
		if (!fork_follower())
			return;
	say_ready();
	pause();
}

static void *read_for_ever(void *unused)
{
	void **link = build_ring();
	double start = cpu_seconds();
	size_t freed = 0;
	bool is_plain = has("plain");

	if (has("fork"))
		fork_readers();
	else
		say_ready();
	for (;;) {
		sink = link = chase(link);
		if (!is_plain)
			use_malloc();
		if (freed < spare_count &&
		    cpu_seconds() - start > PURGE_SECONDS * (double)freed / (double)spare_count)
			free(spares[freed++]);
	}
	return unused;
}

static void churn(void)
{
	char *buffers[LIVE_BUFFERS] = { 0 };
	size_t huge = huge_page_bytes();

	for (size_t turn = 0;; turn++) {
		char **buffer = &buffers[turn % LIVE_BUFFERS];

		if (*buffer)
			munmap(*buffer, bytes);
		*buffer = map(bytes);
		(*buffer)[-(uintptr_t)*buffer % huge] = 1;
		if (turn == LIVE_BUFFERS)
			say_ready();
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 3)
		return 2;
	words = argv + 2;
	bytes = strtoul(argv[1], NULL, 10) * MIB;
	if (has("prctl(PR_SET_THP_DISABLE)"))
		prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (has("churn"))
		churn();
	if (has("thread"))
		return pthread_create(&thread, NULL, read_for_ever, NULL) ||
		       pthread_join(thread, NULL);
	read_for_ever(NULL);
}
