/*
 * Follows links to a page that is swapped out and to one that is PROT_NONE, and never reads either:
 * the sampler's estimate is all that looks at them. Then it touches PAGES swapped pages, and as
 * many forbidden ones. The machine must have swap. Usage: absent_pages TURNS PAGES
 */
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "rounds.h"

struct link {
	struct link *volatile next;
};

static sigjmp_buf recovery;

#define FOLLOW(name)                                                                               \
	LOOP void name(struct link *head, const struct link *end)                                  \
	{                                                                                          \
		for (struct link *link = head; link != end;)                                       \
			link = link->next;                                                         \
		__asm__ volatile("/* " #name " */");                                               \
	}
#define TOUCH(name)                                                                                \
	LOOP void name(volatile char *page)                                                        \
	{                                                                                          \
		*page = sizeof(#name);                                                             \
	}

FOLLOW(follow_to_swapped)
FOLLOW(follow_to_forbidden)
TOUCH(touch_swapped)
TOUCH(touch_forbidden)

static void recover(int number)
{
	siglongjmp(recovery, number);
}

static void try_forbidden(char *page)
{
	if (!sigsetjmp(recovery, 1))
		touch_forbidden(page);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	struct rounds rounds = { .turns = strtol(argv[1], NULL, 10) };
	size_t bytes = strtoul(argv[2], NULL, 10) * getpagesize();
	char *swapped = memset(map_advised(bytes, MADV_NOHUGEPAGE), 1, bytes);
	char *forbidden = memset(map_advised(bytes, MADV_NOHUGEPAGE), 1, bytes);
	struct link heads[] = { { (void *)swapped }, { (void *)forbidden } };

	if (madvise(swapped, bytes, MADV_PAGEOUT) || mprotect(forbidden, bytes, PROT_NONE))
		return 1;
	for (long turns; (turns = next_round(&rounds));) {
		for (long i = 0; i < turns; i++) {
			follow_to_swapped(&heads[0], (void *)swapped);
			follow_to_forbidden(&heads[1], (void *)forbidden);
		}
	}
	signal(SIGSEGV, recover);
	for (size_t at = 0; at < bytes; at += getpagesize()) {
		touch_swapped(swapped + at);
		try_forbidden(forbidden + at);
	}
	return 0;
}
