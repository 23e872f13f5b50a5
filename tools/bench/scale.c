/* Loads of a chosen size for scale.py: `processes N`, `mappings N` or `code N`. Runs until killed.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

struct cell {
	volatile long hits;
};

/* scale.py generates them. */
extern void (*const functions[])(struct cell *);

static void be_ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void run_processes(long count)
{
	static struct cell cell;

	for (long i = 1; i < count; i++) {
		if (fork() == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			for (sleep(1);; usleep(count * 1000))
				for (int turn = 0; turn < 500000; turn++)
					cell.hits++;
		}
	}
	be_ready();
	pause();
}

static void run_mappings(long count)
{
	size_t page = getpagesize();
	char *memory = mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	memset(memory, 1, count * page);
	/* Neighbours differ, so the kernel cannot join them. */
	for (long i = 0; i < count; i += 2)
		if (mprotect(memory + i * page, page, PROT_READ))
			exit(1);
	be_ready();
	for (;;)
		for (long i = 0; i < count; i++)
			(void)((struct cell *)(memory + i * page))->hits;
}

static void run_code(long count)
{
	static struct cell cell;

	be_ready();
	for (;;)
		for (long i = 0; i < count; i++)
			functions[i](&cell);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	if (strcmp(argv[1], "processes") == 0)
		run_processes(atol(argv[2]));
	else if (strcmp(argv[1], "mappings") == 0)
		run_mappings(atol(argv[2]));
	else
		run_code(atol(argv[2]));
}
