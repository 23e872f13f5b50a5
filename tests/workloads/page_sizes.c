/*
 * Loops that each wait on one field, on base pages or on huge ones, in turn.
 * Usage: page_sizes [CPU_SECONDS]
 */
#include "workload.h"

enum {
	ITEMS = 1 << 21, /* of 64 bytes: far more than any cache holds */
	TURNS = 1 << 16,
};

struct order {
	long id, price, qty;
	char note[40];
};

struct level {
	long depth, price;
	char note[48];
};

struct node {
	long value;
	struct node *next;
	char note[48];
};

struct account {
	long owner, balance;
	char note[48];
};

struct limits {
	long unused;
	volatile long most;
};

static uint64_t seed = 1;

/* Each address waits for the load before it, so that the processor cannot overlap the misses. */
LOOP long read_orders(const struct order *orders)
{
	uint64_t state = seed;

	for (int i = 0; i < TURNS; i++)
		state += orders[next_random(&state) % ITEMS].qty;
	seed = state;
	return (long)state;
}

LOOP long read_levels(const struct level *levels)
{
	uint64_t state = seed;

	for (int i = 0; i < TURNS; i++)
		state += levels[next_random(&state) % ITEMS].price;
	seed = state;
	return (long)state;
}

LOOP void add_to_accounts(struct account *accounts)
{
	uint64_t state = seed;

	for (int i = 0; i < TURNS; i++)
		state += __atomic_fetch_add(&accounts[next_random(&state) % ITEMS].balance, 1,
					    __ATOMIC_RELAXED);
	seed = state;
}

LOOP struct node *chase(struct node *p)
{
	for (int i = 0; i < TURNS; i++)
		p = p->next;
	return p;
}

/* `limits` stays in the cache, and the orders do not. */
LOOP long read_with_limits(const struct order *orders, const struct limits *limits)
{
	uint64_t state = seed;
	long sum = 0;

	for (int i = 0; i < TURNS; i++) {
		sum += limits->most;
		state += orders[next_random(&state) % ITEMS].price;
	}
	seed = state;
	return sum;
}

static void *filled(size_t item_bytes, int advice)
{
	char *memory = map_advised(ITEMS * item_bytes, advice);

	for (size_t at = 0; at < ITEMS * item_bytes; at += 4096)
		memory[at] = 1;
	return memory;
}

/* A full-period generator visits every node, in an order that no prefetcher follows. */
static struct node *linked_nodes(void)
{
	struct node *nodes = filled(sizeof(*nodes), MADV_NOHUGEPAGE);

	for (uint64_t i = 0; i < ITEMS; i++)
		nodes[i].next = &nodes[(i * 1664525 + 1013904223) % ITEMS];
	return nodes;
}

int main(int argc, char **argv)
{
	struct order *orders = filled(sizeof(*orders), MADV_NOHUGEPAGE);
	struct level *levels = filled(sizeof(*levels), MADV_HUGEPAGE);
	struct account *accounts = filled(sizeof(*accounts), MADV_HUGEPAGE);
	struct limits *limits = calloc(1, sizeof(*limits));
	struct node *node = linked_nodes();
	double end = cpu_seconds() + (argc > 1 ? strtod(argv[1], NULL) : 600);
	long sum = 0;

	say_ready();
	while (cpu_seconds() < end) {
		sum += read_orders(orders) + read_levels(levels) + read_with_limits(orders, limits);
		add_to_accounts(accounts);
		node = chase(node);
	}
	free(limits);
	return sum == 1 && !node;
}
