/*
 * Maps one page of each KIND named, touches it, and reads it TURNS times. The Nth is accessed only
 * through `struct kindN`, in touchN and readN.
 * Usage: page_kinds TURNS KIND:BYTES...    KIND: base, advised, hugetlb, high, node0, node1
 */
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/syscall.h>

#include "rounds.h"

/* Beyond what four levels of x86-64 tables map, and 48 bits of arm64's. */
#define HIGH_ADDRESS ((void *)(1UL << 50))

#define KINDS(each)                                                                                \
	each(0) each(1) each(2) each(3) each(4) each(5) each(6) each(7) each(8) each(9) each(10)

/* The numbers keep the compiler from merging the functions. */
#define DEFINE(n)                                                                                  \
	struct kind##n {                                                                           \
		long unused;                                                                       \
		volatile long mark;                                                                \
	};                                                                                         \
	LOOP void touch##n(struct kind##n *page)                                                   \
	{                                                                                          \
		page->mark = n;                                                                    \
	}                                                                                          \
	LOOP long read##n(const struct kind##n *page, long turns)                                  \
	{                                                                                          \
		long sum = n;                                                                      \
		while (turns--)                                                                    \
			sum += page->mark;                                                         \
		return sum;                                                                        \
	}                                                                                          \
	static long use##n(void *page, long turns)                                                 \
	{                                                                                          \
		return turns ? read##n(page, turns) : (touch##n(page), 0);                         \
	}
#define LIST(n) use##n,

KINDS(DEFINE)
static long (*const uses[])(void *, long) = { KINDS(LIST) };

enum {
	MOST_KINDS = sizeof(uses) / sizeof(uses[0]),
};

static void *map_plain(void *hint, size_t bytes, int flags)
{
	return mmap(hint, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1,
		    0);
}

static void *map_on_node(size_t bytes, int node)
{
	void *memory = map_advised(bytes, MADV_NOHUGEPAGE);
	unsigned long nodes = 1UL << node;

	return syscall(SYS_mbind, memory, bytes, MPOL_BIND, &nodes, 64, 0) ? MAP_FAILED : memory;
}

static void *map_kind(const char *kind, size_t bytes)
{
	if (!strcmp(kind, "hugetlb"))
		return map_plain(NULL, bytes,
				 MAP_HUGETLB | __builtin_ctzl(bytes) << MAP_HUGE_SHIFT);
	if (!strcmp(kind, "high"))
		return map_plain(HIGH_ADDRESS, bytes, MAP_FIXED_NOREPLACE);
	if (!strncmp(kind, "node", 4))
		return map_on_node(bytes, kind[4] - '0');
	return map_advised(bytes, strcmp(kind, "base") ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

int main(int argc, char **argv)
{
	struct rounds rounds = { .turns = argc > 1 ? strtol(argv[1], NULL, 10) : 0 };
	char *places[MOST_KINDS];
	int count = 0;

	for (; count + 2 < argc && count < MOST_KINDS; count++) {
		char *size = argv[count + 2];
		const char *kind = strsep(&size, ":");
		size_t bytes = size ? strtoul(size, NULL, 10) : 0;
		char *memory = map_kind(kind, bytes);

		if (memory == MAP_FAILED) {
			perror(kind);
			return 1;
		}
		places[count] = memory + bytes - 64;
		uses[count](places[count], 0);
	}
	for (long turns; (turns = next_round(&rounds));)
		for (int i = 0; i < count; i++)
			uses[i](places[i], turns);
	return 0;
}
