/* The kernel's idioms, which are also typed from BTF; shapes.c tells how to read the comments. */
#include <stddef.h>
#include <stdint.h>

#include "shapes.h"

#define SHAPE __attribute__((noinline, used))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define PAGE_SHIFT 12
#define FIXED_MAP 0xfffffc0000000000UL
#define FIXED_OFFSET 0xffff000000000000UL

struct page {
	uint64_t flags, words[7];
};

/* Typing takes the kernel's vmemmap_base, an integer, for a pointer. So here is one of each. */
uint64_t map_base, direct_base;
struct page *map_start;

/* x86-64 with KASLR. */
/* ? uint64_t: */
SHAPE uint64_t shape_page_by_variable(struct page *page)
{
	return *(uint64_t *)(((page - (struct page *)map_base) << PAGE_SHIFT) + direct_base);
}

/* ? uint64_t: ; ? struct page *: */
SHAPE uint64_t shape_page_by_pointer(struct page *page, long i)
{
	return ((uint64_t *)(((page - map_start) << PAGE_SHIFT) + direct_base))[i * 8];
}

/* x86-64 without KASLR. */
/* ? uint64_t: */
SHAPE uint64_t shape_page_by_constant(struct page *page)
{
	return ((uint64_t *)(((page - (struct page *)FIXED_MAP) << PAGE_SHIFT) + FIXED_OFFSET))[1];
}

/* arm64, where it comes down to one shift and a mask or a sum. */
/* ? uint64_t: */
SHAPE uint64_t shape_page_by_index(struct page *page)
{
	uint64_t index = ((uint64_t)page - FIXED_MAP) / sizeof(*page);

	return ((uint64_t *)(FIXED_OFFSET + (index << PAGE_SHIFT)))[2];
}

/* struct page: flags; ? uint64_t: */
SHAPE void shape_page_copy(struct page *to, struct page *from, long words)
{
	void *target = (void *)(((to - (struct page *)map_base) << PAGE_SHIFT) + direct_base);
	void *source = (void *)(((from - (struct page *)map_base) << PAGE_SHIFT) + direct_base);

	for (long i = 0; i < words; i++)
		((volatile uint64_t *)target)[i] = ((uint64_t *)source)[i];
	to->flags = 1;
}

/* ? struct page: flags; ? uint64_t: */
SHAPE uint64_t shape_page_of_object(struct order *order)
{
	return ((struct page *)map_base)[((uint64_t)order - direct_base) >> PAGE_SHIFT].flags;
}

struct chain {
	struct chain *next;
};

struct socket {
	uint32_t port, backlog;
	uint64_t bytes;
	struct chain chain;
	uint64_t state;
};

struct timer {
	uint64_t expiry;
	struct chain chain;
	uint8_t is_armed;
};

/* struct timer: expiry; struct timer: is_armed; struct socket: port */
SHAPE uint64_t shape_containers(struct timer *timer, struct socket *socket)
{
	return timer->expiry + timer->is_armed + socket->port;
}

/* struct socket: backlog */
SHAPE uint64_t shape_container_that_alone_fits(struct chain *chain)
{
	return container_of(chain, struct socket, chain)->backlog;
}

/* ? struct socket: bytes */
SHAPE uint64_t shape_container_with_a_rival(struct chain *chain)
{
	return container_of(chain, struct socket, chain)->bytes + 21;
}

/* ? struct timer: expiry */
SHAPE uint64_t shape_container_that_is_the_rival(struct chain *chain)
{
	return container_of(chain, struct timer, chain)->expiry + 22;
}

/* Only the wrong one has a member of this width there. */
/* ? struct socket: state */
SHAPE uint64_t shape_container_tested_by_a_byte(struct chain *chain)
{
	return container_of(chain, struct socket, chain)->state & 4 ? use_long(23) : 0;
}

/* struct chain: next / struct socket: chain.next; ? struct socket: bytes */
SHAPE uint64_t shape_container_in_a_list(struct chain *head)
{
	uint64_t sum = 0;

	for (struct chain *at = head->next; at != head; at = at->next)
		sum += container_of(at, struct socket, chain)->bytes;
	return sum;
}
