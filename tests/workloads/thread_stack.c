/* Calls and pushes in a second thread, and between those reads other anonymous memory. */
#include <pthread.h>
#include <string.h>

#include "workload.h"

/* What it keeps across the call is in registers that it must save. */
LOOP uint64_t recurse(uint64_t depth, uint64_t a, uint64_t b, uint64_t c)
{
	return depth ? ((recurse(depth - 1, b, c, a) ^ a) + b) * c ^ depth : 0;
}

LOOP uint64_t read_block(const uint64_t *block, uint64_t seed)
{
	for (int i = 0; i < 100; i++)
		seed += block[(seed + i) % (MIB / sizeof(*block))];
	return seed;
}

static void *work(void *block)
{
	for (volatile uint64_t seed = 1; cpu_seconds() < 0.4;)
		for (int i = 0; i < 1000; i++)
			seed = read_block(block, seed) + recurse(200, seed, i, 3);
	return NULL;
}

int main(void)
{
	pthread_t thread;
	void *block = memset(map_advised(MIB, MADV_NOHUGEPAGE), 1, MIB);

	return pthread_create(&thread, NULL, work, block) || pthread_join(thread, NULL);
}
