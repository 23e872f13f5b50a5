/* What the workloads with planted answers have in common. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MIB (1UL << 20)
#define LOOP __attribute__((noinline))

static inline size_t huge_page_bytes(void)
{
	FILE *file = fopen("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "r");
	char text[32];
	int is_known = file && fgets(text, sizeof(text), file);

	if (file)
		fclose(file);
	return is_known ? strtoul(text, NULL, 10) : (size_t)getpagesize() / 8 * getpagesize();
}

/* Untouched memory that starts on a huge page's border, with MADV_HUGEPAGE or MADV_NOHUGEPAGE. */
static inline void *map_advised(size_t bytes, int advice)
{
	size_t huge = huge_page_bytes();
	char *memory =
		(char *)mmap(NULL, bytes + 2 * huge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	memory += huge - (uintptr_t)memory % huge;
	mprotect(memory, bytes, PROT_READ | PROT_WRITE);
	madvise(memory, bytes, advice);
	return memory;
}

static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 33;
}

static inline double cpu_seconds(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* The child ends with its parent, also if that was killed before the child first ran. */
static inline pid_t fork_follower(void)
{
	pid_t parent = getpid(), pid = fork();

	if (!pid && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(1);
	return pid;
}

/* The tests wait for this line. */
static inline void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}
