/*
 * Keeps the kernel at one kind of work on memory.
 *
 *	memory_work base|huge TOUCHED	maps a region, touches so many of its pages, and unmaps it
 *	memory_work copy		writes to each page of a region that a child shares
 *	memory_work collapse		collapses a region and splits it again
 *	memory_work reclaim		pages a region out, which needs swap, and touches it again
 */
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

enum {
	ADVICE_PAGEOUT = 21,
	ADVICE_COLLAPSE = 25,
	LIVE_BUFFERS = 2,
};

static LOOP void touch(volatile char *memory, size_t pages)
{
	size_t page_bytes = getpagesize();

	for (size_t page = 0; page < pages; page++)
		memory[page * page_bytes] = 1;
}

static void churn(int advice, size_t pages)
{
	size_t bytes = huge_page_bytes();
	char *room = map_advised(LIVE_BUFFERS * bytes, advice);

	for (size_t turn = 0;; turn++) {
		char *buffer = room + turn % LIVE_BUFFERS * bytes;

		if (mmap(buffer, bytes, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
			exit(1);
		madvise(buffer, bytes, advice);
		touch(buffer, pages);
	}
}

static void copy(char *memory, size_t pages)
{
	if (!fork()) {
		touch(memory, pages);
		_exit(0);
	}
	wait(NULL);
}

static void collapse(char *memory, size_t bytes)
{
	madvise(memory, bytes, ADVICE_COLLAPSE);
	madvise(memory, getpagesize(), MADV_DONTNEED);
}

int main(int argc, char **argv)
{
	size_t bytes = strcmp(argv[1], "collapse") ? MIB : huge_page_bytes();
	size_t pages = bytes / getpagesize();

	say_ready();
	if (argc > 2)
		churn(strcmp(argv[1], "huge") ? MADV_NOHUGEPAGE : MADV_HUGEPAGE,
		      strtoul(argv[2], NULL, 10));
	char *memory =
		map_advised(bytes, strcmp(argv[1], "collapse") ? MADV_NOHUGEPAGE : MADV_NORMAL);

	for (;;) {
		touch(memory, pages);
		if (!strcmp(argv[1], "copy"))
			copy(memory, pages);
		else if (!strcmp(argv[1], "collapse"))
			collapse(memory, bytes);
		else
			madvise(memory, bytes, ADVICE_PAGEOUT);
	}
}
