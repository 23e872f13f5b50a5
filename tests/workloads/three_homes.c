/* Waits on a shared segment, on the heap and on a global, in a function each. Usage: SECONDS */
#include "workload.h"

enum {
	COUNT = 1 << 17
};

uint64_t totals[COUNT];

#define WALKER(name, step)                                                                         \
	LOOP uint64_t name(const uint64_t *words, uint64_t seed)                                   \
	{                                                                                          \
		for (int i = 0; i < 100000; i++)                                                   \
			seed = seed * 6364136223846793005ULL + words[(seed >> 40) % COUNT] +       \
			       (step);                                                             \
		return seed;                                                                       \
	}

WALKER(walk_segment, 1)
WALKER(walk_heap, 3)
WALKER(walk_global, 5)

int main(int argc, char **argv)
{
	uint64_t *segment = mmap(NULL, sizeof(totals), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t *heap = sbrk(sizeof(totals));
	volatile uint64_t seed = 1;

	for (uint64_t i = 0; i < COUNT; i++)
		segment[i] = heap[i] = totals[i] = 2 * i;
	say_ready();
	while (argc > 1 && cpu_seconds() < strtod(argv[1], NULL))
		seed = walk_global(totals, walk_heap(heap, walk_segment(segment, seed)));
	return 0;
}
