/* Chases order.next through an inlined call, and level.below in the other unit. Usage: SECONDS */
#include "two_units.h"
#include "workload.h"

enum {
	NODES = 1 << 17,
	STRIDE = 40503,
};

static inline __attribute__((always_inline)) struct order *next_order(struct order *order)
{
	return order->next; /* the load */
}

static LOOP struct order *walk_orders(struct order *order, long steps)
{
	while (steps--)
		order = next_order(order); /* the call */
	return order;
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.2;
	struct order *order = map_advised(NODES * sizeof(*order), MADV_NOHUGEPAGE);
	struct level *level = map_advised(NODES * sizeof(*level), MADV_NOHUGEPAGE);

	for (long i = 0; i < NODES; i++) {
		order[i].next = &order[(i * 5 + STRIDE) % NODES];
		level[i].below = &level[(i * 5 + STRIDE) % NODES];
	}
	say_ready();
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
		order = walk_orders(order, 100000L + argc);
		level = walk_levels(level, 100000L + argc);
	}
	return !order || !level;
}
