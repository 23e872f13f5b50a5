/*
 * Times one look-up on several orders of one struct, in turns. The compiler may be given the
 * members of two, as SAMPLED and ADVISED. With an argument, only the original runs.
 */
#include <string.h>

#include "../../../tests/workloads/workload.h"

#define ORIGINAL long id, owner, a[6], price, qty, b[6], state, flags, c[14]
#define BEST long id, owner, price, qty, state, flags, a[6], b[6], c[14]
#ifndef ADVISED
#define SAMPLED ORIGINAL
#define ADVISED ORIGINAL
#endif

enum {
	BYTES = 256 * MIB,
	LOOKUPS = 200000,
	ROUNDS = 150,
};

#define LAYOUT(name, members)                                                                      \
	struct name {                                                                              \
		members;                                                                           \
	};                                                                                         \
	static LOOP long look_up_##name(const void *memory, uint64_t state)                        \
	{                                                                                          \
		const struct name *all = memory;                                                   \
		unsigned long sum = 0;                                                             \
                                                                                                   \
		for (long turn = 0; turn < LOOKUPS; turn++) {                                      \
			const struct name *one =                                                   \
				&all[next_random(&state) % (BYTES / sizeof(*all))];                \
                                                                                                   \
			if (one->id && one->owner && one->state && one->flags)                     \
				sum += (unsigned long)one->price * one->qty;                       \
		}                                                                                  \
		return (long)sum;                                                                  \
	}

LAYOUT(original, ORIGINAL)
LAYOUT(sampled, SAMPLED)
LAYOUT(advised, ADVISED)
LAYOUT(best, BEST)

static volatile long sink;

int main(int argc, char **argv)
{
	long (*const loops[])(const void *, uint64_t) = { look_up_original, look_up_sampled,
							  look_up_advised, look_up_best };
	const void *memory = memset(map_advised(BYTES, MADV_HUGEPAGE), 1, BYTES);
	int count = argc > 1 ? 1 : 4;

	(void)argv;
	for (int round = 0; round < ROUNDS; round++) {
		double seconds[4];

		for (int turn = 0; turn < count; turn++) {
			int which = (round + turn) % count;
			double start = cpu_seconds();

			sink = loops[which](memory, round * 4 + turn);
			seconds[which] = cpu_seconds() - start;
		}
		for (int which = 0; which < count && argc == 1; which++)
			printf("%f%c", seconds[which] * 1e9 / LOOKUPS, which == 3 ? '\n' : ' ');
	}
	return 0;
}
