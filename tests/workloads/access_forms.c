/*
 * One loop for each way to form an address. Their data fills a huge page to its last byte, so an
 * address that is a step out lands on another size of page, or on none.
 * Usage: access_forms TURNS
 */
#include "rounds.h"

struct stepped {
	volatile long value;
};

struct indexed {
	volatile int value;
};

struct pair {
	long first, second;
};

struct counter {
	long hits;
};

struct tagged {
	volatile long value;
};

struct link {
	struct link *volatile next;
};

/* Stops the compiler from carrying what it knows of a register, or of memory, past this point. */
#define forget(value) __asm__ volatile("" : "+r"(value)::"memory")

LOOP long post_index(const struct stepped *end, long turns)
{
	long sum = 0;

	while (turns--) {
		const struct stepped *item = end - 1;

		forget(item);
		sum += item++->value;
		forget(item);
	}
	return sum;
}

LOOP void pre_index(struct stepped *end, long turns)
{
	while (turns--) {
		struct stepped *item = end - 2;

		forget(item);
		(++item)->value = turns;
		forget(item);
	}
}

LOOP long signed_index(const struct indexed *end, int index, long turns)
{
	long sum = 0;

	while (turns--) {
		forget(index);
		sum += end[index].value;
	}
	return sum;
}

LOOP long pairs(const struct pair *pair, long turns)
{
	long sum = 0;

	while (turns--) {
		forget(sum);
		sum += pair->first * pair->second;
	}
	return sum;
}

LOOP void atomics(struct counter *counter, long turns)
{
	while (turns--)
		__atomic_fetch_add(&counter->hits, 1, __ATOMIC_RELAXED);
}

LOOP long tagged_pointer(const struct tagged *item, long turns)
{
	long sum = 0;

	while (turns--)
		sum += item->value;
	return sum;
}

LOOP struct link *chase(struct link *link, long turns)
{
	while (turns--)
		link = link->next;
	return link;
}

static void *with_tag(void *pointer)
{
#if defined(__aarch64__)
	return (void *)((uintptr_t)pointer | 0x5aUL << 56);
#else
	return pointer;
#endif
}

int main(int argc, char **argv)
{
	struct rounds rounds = { .turns = argc > 1 ? strtol(argv[1], NULL, 10) : 0 };
	char *end = (char *)map_advised(huge_page_bytes(), MADV_HUGEPAGE) + huge_page_bytes();
	struct link *link = (struct link *)end - 1;

	for (long turns, sum = 0; (turns = next_round(&rounds));) {
		pre_index((void *)end, turns);
		sum += post_index((void *)end, turns);
		sum += signed_index((void *)end, -argc, turns);
		sum += pairs((struct pair *)end - 1, turns);
		atomics((struct counter *)end - 1, turns);
		sum += tagged_pointer(with_tag((struct tagged *)end - 1), turns);
		link->next = link;
		link = chase(link, turns);
		forget(sum);
	}
	return 0;
}
