/* Chases order.next at the start of one function, in its middle and at its end. It has FILL bytes
 * between. */
#include "two_units.h"
#include "workload.h"

enum {
	NODES = 1 << 17,
	STRIDE = 40503,
};

#define TEXT(number) #number
#if defined(__aarch64__)
#define NOPS(bytes) __asm__ volatile(".fill " TEXT(bytes) " / 4, 4, 0xd503201f")
#else
#define NOPS(bytes) __asm__ volatile(".fill " TEXT(bytes) " / 4, 4, 0x00401f0f")
#endif

static LOOP struct order *walk_far(struct order *order, long steps)
{
	for (long i = 0; i < steps; i++)
		order = order->next; /* the first */
	NOPS(FILL / 2);
	for (long i = 0; i < steps + 1; i++)
		order = order->next; /* the second */
	NOPS(FILL / 2);
	for (long i = 0; i < steps + 2; i++)
		order = order->next; /* the third */
	return order;
}

int main(int argc, char **argv)
{
	struct order *order = map_advised(NODES * sizeof(*order), MADV_NOHUGEPAGE);

	for (long i = 0; i < NODES; i++)
		order[i].next = &order[(i * 5 + STRIDE) % NODES];
	for (double end = cpu_seconds() + 0.4; cpu_seconds() < end;)
		order = walk_far(order, 1000000L + argc);
	return !order || !argv;
}
