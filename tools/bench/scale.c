/* Loads of a chosen size for scale.py: `processes N`, `mappings N` or `code N`. Runs until killed.
 */
#include <string.h>

#include "../../tests/workloads/workload.h"

struct cell {
	volatile long hits;
};

/* scale.py generates them. */
extern void (*const functions[])(struct cell *);

static void run_processes(long count)
{
	static struct cell cell;

	for (long i = 1; i < count; i++) {
		if (fork_follower() == 0) {
			for (sleep(1);; usleep(count * 1000))
				for (int turn = 0; turn < 500000; turn++)
					cell.hits++;
		}
	}
	say_ready();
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
	say_ready();
	for (;;)
		for (long i = 0; i < count; i++)
			(void)((struct cell *)(memory + i * page))->hits;
}

static void run_code(long count)
{
	static struct cell cell;

	say_ready();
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
