/*
 * Reads at random from pages that are spread evenly over a mapping.
 *
 *	scattered MAPPING_MIB PAGES WRITTEN [zero|lazy|shmem|misaligned|nohuge|nothp]
 *
 * Of each eight of those pages, the first WRITTEN are written, and only they are read.
 * zero: the others are read too, so they are the zero page.   shmem: the mapping is shared memory.
 * misaligned: so it is, and its offset is a page away from its address.
 * lazy: the others are written, and then given up with MADV_FREE.
 * nohuge, nothp: it forbids huge pages, by madvise() or by prctl().
 *
 * SIGUSR1 forks an idle child, and prints a line.
 */
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>

#include "workload.h"

static volatile sig_atomic_t told_to_fork;
static volatile uint64_t sink;

static char *map_aligned(size_t bytes, bool shmem, off_t offset)
{
	size_t huge = huge_page_bytes();
	char *room = mmap(NULL, bytes + 2 * huge, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int fd = shmem ? memfd_create("scattered", 0) : -1;
	int kind = shmem ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

	if (room == MAP_FAILED || (shmem && ftruncate(fd, (off_t)bytes + offset)) ||
	    (room = mmap(room + huge - (uintptr_t)room % huge, bytes, PROT_READ | PROT_WRITE,
			 kind | MAP_FIXED, fd, offset)) == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	return room;
}

/* Several loads from each page, so that an emulator too spends its time on them. */
static LOOP void gather(const char *memory, size_t apart, uint64_t groups, uint64_t used)
{
	static uint64_t state = 1;
	uint64_t random = state, sum = 0;

	for (int i = 0; i < 1 << 14; i++) {
		uint64_t choice = next_random(&random);
		uint64_t page = (choice >> 8) * groups >> 23 << 3 | (choice & 255) * used >> 8;
		const volatile uint64_t *words = (const void *)(memory + page * apart);

		sum += words[0] + words[1] + words[2] + words[3] + words[4] + words[5] + words[6] +
		       words[7];
	}
	state = random;
	sink = sum;
}

static void on_signal(int number)
{
	told_to_fork = number;
}

static void fork_idle_child(void)
{
	told_to_fork = 0;
	if (!fork_follower()) {
		puts("forked");
		fflush(stdout);
		pause();
	}
}

/* A page counts as given up only once its CPU's batch is drained, which each MADV_FREE does first.
 */
static void give_up_others(char *memory, size_t apart, size_t pages, size_t written)
{
	cpu_set_t allowed, here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	sched_setaffinity(0, sizeof(here), &here);
	for (size_t page = 0; page < pages; page++)
		if (page % 8 >= written) {
			memory[page * apart] = 1;
			madvise(&memory[page * apart], apart, MADV_FREE);
		}
	madvise(&memory[written * apart], apart, MADV_FREE);
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	const char *word = argc > 4 ? argv[4] : "";
	bool zero = strcmp(word, "zero") == 0, misaligned = strcmp(word, "misaligned") == 0;
	size_t bytes = strtoull(argv[1], NULL, 10) * MIB, pages = strtoull(argv[2], NULL, 10);
	size_t written = strtoull(argv[3], NULL, 10), apart = bytes / pages;
	char *memory = map_aligned(bytes, misaligned || strcmp(word, "shmem") == 0,
				   misaligned ? getpagesize() : 0);

	/* Base pages even where THP is always on, and yet free to be collapsed later. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (size_t page = 0; page < pages; page++)
		if (page % 8 < written)
			memory[page * apart] = 1;
		else if (zero)
			sink = *(volatile char *)&memory[page * apart];
	if (strcmp(word, "lazy") == 0)
		give_up_others(memory, apart, pages, written);
	if (strcmp(word, "nohuge") == 0)
		madvise(memory, bytes, MADV_NOHUGEPAGE);
	prctl(PR_SET_THP_DISABLE, strcmp(word, "nothp") == 0, 0, 0, 0);
	signal(SIGUSR1, on_signal);
	say_ready();
	for (;;) {
		gather(memory, apart, pages / 8, zero ? 8 : written);
		if (told_to_fork)
			fork_idle_child();
	}
}
