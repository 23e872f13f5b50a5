/* A loop that waits on one load, in an inlined function, and has code that never runs. */
#include <stdio.h>
#include <stdlib.h>

enum {
	PARCELS = 1 << 20
};

struct parcel {
	long weight, returns;
	char label[48];
};

static inline __attribute__((always_inline)) long weight_of(const volatile struct parcel *parcel)
{
	return parcel->weight; /* the wait */
}

static __attribute__((cold, noinline)) void complain(long value)
{
	fprintf(stderr, "%ld\n", value);
}

#define FOUR_TIMES(statement) statement statement statement statement

__attribute__((noinline)) long weigh(struct parcel *parcels, long rounds)
{
	unsigned long at = 0;
	long total = 0;

	while (rounds--) {
		long weight = weight_of(&parcels[at % PARCELS]);

		if (weight < 0) {
			FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(complain(parcels->returns);)))
		}
		total += weight;
		at = at * 1664525 + 1013904223 + weight;
	}
	return total;
}

int main(int argc, char **argv)
{
	struct parcel *parcels = calloc(PARCELS, sizeof(*parcels));

	for (long i = 0; i < PARCELS; i++)
		parcels[i].weight = 2;
	return argc != 2 || !weigh(parcels, atol(argv[1]));
}
