/*
 * Touches a known number of fresh pages of each size, once each.
 * Usage: first_touch BASE_PAGES HUGE_PAGES
 */
#include "workload.h"

struct small_page {
	long unused, mark;
};

struct large_page {
	long mark;
};

LOOP void touch_small(struct small_page *page)
{
	page->mark = 1;
}

LOOP void touch_large(struct large_page *page)
{
	page->mark = 2;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	size_t base_bytes = strtoul(argv[1], NULL, 10) * getpagesize();
	size_t huge_bytes = strtoul(argv[2], NULL, 10) * huge_page_bytes();
	char *base = map_advised(base_bytes, MADV_NOHUGEPAGE);
	char *huge = map_advised(huge_bytes, MADV_HUGEPAGE);

	/* If their code were reclaimed, fetching it again would be one more fault in them. */
	mlock((void *)touch_small, 64);
	mlock((void *)touch_large, 64);
	for (size_t at = 0; at < base_bytes; at += getpagesize())
		touch_small((void *)(base + at));
	for (size_t at = 0; at < huge_bytes; at += huge_page_bytes())
		touch_large((void *)(huge + at));
	return 0;
}
