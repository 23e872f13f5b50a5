/* usage: localities SECONDS LOOP...   Runs each loop for that much CPU time. */
#include <string.h>

#include "workload.h"

enum {
	COUNT = 1 << 21,
	NARROW_COUNT = 1 << 16,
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

/* Each of its loads has few samples in a pass. */
LOOP uint64_t scan_unrolled(uint64_t x)
{
#pragma GCC unroll 8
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

/* A few bytes at a random place, as many as the data say. */
static const char *short_string(uint64_t *x)
{
	return (const char *)&quotes[next_random(x) % COUNT];
}

LOOP uint64_t hash_string(const char *text)
{
	uint64_t hash = 0;

	for (; *text; text++)
		hash = hash * 31 + *text;
	return hash;
}

LOOP uint64_t hash_bytes(const char *bytes, size_t count)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < count; i++)
		hash = hash * 31 + bytes[i];
	return hash;
}

LOOP uint64_t hash_strings(uint64_t x)
{
	for (int i = 0; i < TURNS; i++)
		x += hash_string(short_string(&x));
	return x;
}

LOOP uint64_t hash_keys(uint64_t x)
{
	for (int i = 0; i < TURNS; i++)
		x += hash_bytes(short_string(&x), 1 + i % 3);
	return x;
}

LOOP uint64_t walk_buckets(uint64_t x)
{
	for (int i = 0; i < TURNS; i++) {
		const volatile uint64_t *bucket = orders[next_random(&x) % COUNT].rest;
		const volatile uint64_t *end = bucket + 1 + (x >> 62);

		while (bucket < end)
			x += *bucket++;
	}
	return x;
}

LOOP uint64_t add_words(const volatile uint64_t *word, size_t count)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += word[i];
	return sum;
}

/* These two differ only in the length of their runs. */
LOOP uint64_t add_short_rows(uint64_t x)
{
	for (int i = 0; i < TURNS; i++)
		x += add_words(orders[next_random(&x) % NARROW_COUNT].rest, 1 + i % 3);
	return x;
}

LOOP uint64_t add_one_long_row(uint64_t x)
{
	return x + add_words(&orders->qty, NARROW_COUNT * sizeof(*orders) / sizeof(uint64_t));
}

#define NAMED(loop)                                                                                \
	{                                                                                          \
#loop, loop                                                                        \
	}

static const struct {
	const char *name;
	uint64_t (*run)(uint64_t);
} loops[] = {
	NAMED(guess_wrong),
	NAMED(add_to_few_all_over),
	NAMED(scan),
	NAMED(scan_unrolled),
	NAMED(look_up),
	NAMED(look_up_both),
	NAMED(look_up_in_turn),
	NAMED(hash_strings),
	NAMED(hash_keys),
	NAMED(walk_buckets),
	NAMED(add_short_rows),
	NAMED(add_one_long_row),
};

int main(int argc, char **argv)
{
	orders = memset(map_advised(COUNT * sizeof(*orders), MADV_NOHUGEPAGE), 0,
			COUNT * sizeof(*orders));
	quotes = memset(map_advised(COUNT * sizeof(*quotes), MADV_NOHUGEPAGE), 0,
			COUNT * sizeof(*quotes));
	for (int i = 0; i < COUNT; i++)
		memset(&quotes[i], 'k', 11);
	say_ready();
	for (int i = 2; i < argc; i++) {
		double end = cpu_seconds() + strtod(argv[1], NULL);

		for (size_t j = 0; j < sizeof(loops) / sizeof(loops[0]); j++)
			while (!strcmp(argv[i], loops[j].name) && cpu_seconds() < end)
				sink = loops[j].run(sink + 1);
	}
	return 0;
}
