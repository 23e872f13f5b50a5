#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "process/residency.h"
#include "util/scope.h"

#define PRESENT (1ULL << 63)
#define SWAPPED (1ULL << 62)
#define FILE_PAGE (1ULL << 61)
#define EXCLUSIVE (1ULL << 56)

enum {
	REGION_PAGES = 16,
	REGIONS = 7,
};

/* The resident pages of each region. */
static const int planted[REGIONS] = { 16, 16, 0, 0, 1, 3, 16 };

static void expect_extent(const struct residency_query *query, const struct page_extent *extent,
			  int first, int end, uint64_t pages)
{
	assert_int_equal(extent->start, query->mapping.start + first * query->region_bytes);
	assert_int_equal(extent->end, query->mapping.start + end * query->region_bytes);
	assert_int_equal(extent->resident_bytes, pages * getpagesize());
}

static struct residency_query query_of(int fd, uint64_t start)
{
	uint64_t region_bytes = (uint64_t)REGION_PAGES * getpagesize();

	return (struct residency_query){ fd,
					 { start, start + REGIONS * region_bytes,
					   .resident_bytes = 1 },
					 false,
					 start,
					 start + REGIONS * region_bytes,
					 region_bytes,
					 UINT64_MAX,
					 .most_extents = SIZE_MAX };
}

static void expect_planted(const struct residency_query *query, page_extent_list *extents)
{
	residency_read(query, extents);
	assert_int_equal(extents->count, 4);
	expect_extent(query, &extents->items[0], 0, 2, 32);
	expect_extent(query, &extents->items[1], 2, 4, 0);
	expect_extent(query, &extents->items[2], 4, 6, 4);
	expect_extent(query, &extents->items[3], 6, 7, 16);
}

static void own_pages_are_found_within_the_limits(void **state)
{
	scoped_fd fd = open("/proc/self/pagemap", O_RDONLY);
	size_t region_bytes = (size_t)REGION_PAGES * getpagesize(),
	       bytes = (REGIONS + 1) * region_bytes;
	char *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *start = room + -(uintptr_t)room % region_bytes;
	struct residency_query query = query_of(fd, (uintptr_t)start);
	page_extent_list extents = { 0 };

	madvise(room, bytes, MADV_NOHUGEPAGE);
	for (size_t page = 0; page < (size_t)REGIONS * REGION_PAGES; page++)
		if ((int)(page % REGION_PAGES) < planted[page / REGION_PAGES])
			start[page * getpagesize()] = 1;
	expect_planted(&query, &extents);

	extents.count = 0;
	query.most_extents = 2;
	residency_read(&query, &extents);
	assert_int_equal(extents.count, 2);
	expect_extent(&query, &extents.items[1], 2, 4, 0);

	extents.count = 0;
	query.deadline_ns = 0;
	residency_read(&query, &extents);
	assert_int_equal(extents.count, 0);
	vec_free(&extents);
	munmap(room, bytes);
	(void)state;
}

/* A plain file has the entries of pagemap and lacks its ioctl, as on an old kernel. */
static void entries_serve_where_there_is_no_scan(void **state)
{
	scoped_fd fd = memfd_create("pagemap", 0);
	struct residency_query query = query_of(fd, 0);
	page_extent_list extents = { 0 };

	for (int page = 0; page < REGIONS * REGION_PAGES; page++) {
		/* The rest are the zero page, which nobody maps exclusively. */
		uint64_t entry =
			PRESENT |
			(page % REGION_PAGES < planted[page / REGION_PAGES] ? EXCLUSIVE : 0);

		assert_int_equal(write(fd, &entry, sizeof(entry)), sizeof(entry));
	}
	query.mapping.huge_bytes = 3 * query.region_bytes;
	expect_planted(&query, &extents);
	assert_int_equal(extents.items[0].huge_bytes, 2 * query.region_bytes);
	assert_int_equal(extents.items[2].huge_bytes, 0);
	vec_free(&extents);
	(void)state;
}

static void only_pages_that_a_collapse_frees_are_not_copy_on_write(void **state)
{
	static const struct {
		uint64_t entry;
		bool resident, cow, cow_in_file;
	} kinds[] = {
		{ 0, false, false, false },
		{ SWAPPED | EXCLUSIVE, false, false, false },
		{ PRESENT | EXCLUSIVE, true, false, true },
		{ PRESENT, true, true, true },
		{ PRESENT | FILE_PAGE, true, true, false },
	};
	scoped_fd fd = memfd_create("pagemap", 0);
	uint64_t page_bytes = getpagesize();
	struct page_extent page = { .end = page_bytes };

	assert_false(residency_count(fd, false, &page));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		assert_int_equal(pwrite(fd, &kinds[i].entry, sizeof(uint64_t), 0),
				 sizeof(uint64_t));
		assert_true(residency_count(fd, false, &page));
		assert_int_equal(page.resident_bytes, kinds[i].resident * page_bytes);
		assert_int_equal(page.cow_bytes, kinds[i].cow * page_bytes);
		assert_true(residency_count(fd, true, &page));
		assert_int_equal(page.cow_bytes, kinds[i].cow_in_file * page_bytes);
	}
	(void)state;
}

static void a_segments_pages_are_found_though_none_is_mapped(void **state)
{
	scoped_fd fd = memfd_create("segment", 0);
	struct residency_query query = query_of(-1, 1 << 30);
	page_extent_list extents = { 0 };

	query.segment_fd = fd;
	query.file_offset = query.region_bytes;
	assert_int_equal(ftruncate(fd, (off_t)((REGIONS + 1) * query.region_bytes)), 0);
	char *file = mmap(NULL, (REGIONS + 1) * query.region_bytes, PROT_WRITE, MAP_SHARED, fd, 0);

	madvise(file, (REGIONS + 1) * query.region_bytes, MADV_NOHUGEPAGE);
	for (size_t page = 0; page < (size_t)REGIONS * REGION_PAGES; page++)
		if ((int)(page % REGION_PAGES) < planted[page / REGION_PAGES])
			file[query.file_offset + page * getpagesize()] = 1;
	munmap(file, (REGIONS + 1) * query.region_bytes);
	expect_planted(&query, &extents);
	vec_free(&extents);
	(void)state;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(own_pages_are_found_within_the_limits),
		cmocka_unit_test(a_segments_pages_are_found_though_none_is_mapped),
		cmocka_unit_test(entries_serve_where_there_is_no_scan),
		cmocka_unit_test(only_pages_that_a_collapse_frees_are_not_copy_on_write),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
