/* usage: localities SECONDS LOOP...   Runs each loop for that much CPU time. */
#include <string.h>

#include "workload.h"

enum {
	COUNT = 1 << 21,
	HOT_COUNT = 100,
	TURNS = 20000,
};

struct order {
	uint64_t qty, rest[7];
};

struct quote {
	uint64_t price, rest[7];
};

static struct order *orders;
static struct quote *quotes;
static volatile uint64_t sink;

/* The first access after a mispredicted branch gets its time. */
LOOP uint64_t guess_wrong(uint64_t x)
{
	volatile struct order *order = orders;

	for (int i = 0; i < TURNS; i++) {
		if (next_random(&x) >> 30)
			order[0].rest[0]++;
		else
			order[1].rest[1] ^= x;
	}
	return x;
}

/* Each of them is in a region of its own, or nearly. */
LOOP uint64_t add_to_few_all_over(uint64_t x)
{
	for (int i = 0; i < TURNS; i++)
		__sync_fetch_and_add(&orders[next_random(&x) % HOT_COUNT * 20011].rest[0], 1);
	return x;
}

LOOP uint64_t scan(uint64_t x)
{
	for (const struct order *order = orders; order < orders + COUNT; order++)
		x ^= order->qty;
	return x;
}

LOOP uint64_t look_up(uint64_t x)
{
	for (int i = 0; i < TURNS; i++)
		x += orders[next_random(&x) % COUNT].qty;
	return x;
}

LOOP uint64_t look_up_both(uint64_t x)
{
	for (int i = 0; i < TURNS; i++) {
		const volatile struct order *order = &orders[next_random(&x) % COUNT];
		const volatile struct quote *quote = &quotes[next_random(&x) % COUNT];
		uint64_t qty = order->qty, price = quote->price;

		x += qty * price;
		__asm__ volatile("" : : "r"(order), "r"(quote), "r"(qty), "r"(price));
	}
	return x;
}

LOOP uint64_t look_up_in_turn(uint64_t x)
{
	for (int i = 0; i < TURNS; i++) {
		const volatile struct order *order = &orders[next_random(&x) % COUNT];
		uint64_t qty = order->qty;
		const volatile struct quote *quote = &quotes[(next_random(&x) + qty) % COUNT];
		uint64_t price = quote->price;

		x += price;
		__asm__ volatile("" : : "r"(order), "r"(quote), "r"(qty), "r"(price));
	}
	return x;
}

#define NAMED(loop)                                                                                \
	{                                                                                          \
#loop, loop                                                                        \
	}

static const struct {
	const char *name;
	uint64_t (*run)(uint64_t);
} loops[] = {
	NAMED(guess_wrong), NAMED(add_to_few_all_over), NAMED(scan),
	NAMED(look_up),	    NAMED(look_up_both),	NAMED(look_up_in_turn),
};

int main(int argc, char **argv)
{
	orders = memset(map_advised(COUNT * sizeof(*orders), MADV_NOHUGEPAGE), 0,
			COUNT * sizeof(*orders));
	quotes = memset(map_advised(COUNT * sizeof(*quotes), MADV_NOHUGEPAGE), 0,
			COUNT * sizeof(*quotes));
	say_ready();
	for (int i = 2; i < argc; i++) {
		double end = cpu_seconds() + strtod(argv[1], NULL);

		for (size_t j = 0; j < sizeof(loops) / sizeof(loops[0]); j++)
			while (!strcmp(argv[i], loops[j].name) && cpu_seconds() < end)
				sink = loops[j].run(sink + 1);
	}
	return 0;
}
