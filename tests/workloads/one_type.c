/* Spends its time on `struct TYPE.weight`, whose name the build gives. Usage: SECONDS */
#include "workload.h"

#ifndef TYPE
#define TYPE parcel
#endif

enum {
	COUNT = 1 << 16
};

struct TYPE {
	uint64_t id, weight, rest[6];
};

LOOP uint64_t weigh(const struct TYPE *items, uint64_t seed)
{
	for (int i = 0; i < 100000; i++)
		seed = seed * 6364136223846793005ULL + items[(seed >> 40) % COUNT].weight;
	return seed;
}

int main(int argc, char **argv)
{
	struct TYPE *items = map_advised(COUNT * sizeof(*items), MADV_NOHUGEPAGE);
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.2;
	volatile uint64_t seed = 1;

	for (int i = 0; i < COUNT; i++)
		items[i].weight = 2 * i + 1;
	say_ready();
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		seed = weigh(items, seed + 1);
	return 0;
}
