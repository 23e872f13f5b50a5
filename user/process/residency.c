#include "process/residency.h"

#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/clock.h"

/* PAGEMAP_SCAN of Linux 6.7, which older headers lack. */
struct scan_arguments {
	uint64_t size, flags, start, end, walk_end, runs, run_count, max_pages;
	uint64_t inverted, required, any_of, returned;
};

struct scan_run {
	uint64_t start, end, categories;
};

#define SCAN_PAGEMAP _IOWR('f', 16, struct scan_arguments)
#define SCAN_WINDOW_BYTES (8ULL << 30) /* between looks at the clock */
#define ENTRY_PRESENT (1ULL << 63)

enum {
	CATEGORY_PRESENT = 1 << 3,
	CATEGORY_ZERO_PAGE = 1 << 5,
	CATEGORY_HUGE = 1 << 6,
	BATCH = 2048,
};

enum fill {
	ABSENT,
	SPARSE,
	DENSE,
	FULL,
	HUGE
};

struct reader {
	const struct residency_query *query;
	page_extent_list *extents;
	enum fill last_fill;
	struct page_extent region; /* being summed */
	bool stopped;
};

static enum fill fill_of(const struct page_extent *extent)
{
	uint64_t bytes = extent->end - extent->start;

	if (extent->huge_bytes)
		return HUGE;
	if (extent->resident_bytes >= bytes)
		return FULL;
	if (!extent->resident_bytes)
		return ABSENT;
	return extent->resident_bytes < bytes / 2 ? SPARSE : DENSE;
}

static void append(struct reader *reader, const struct page_extent *extent)
{
	page_extent_list *extents = reader->extents;

	if (reader->stopped || extent->start >= extent->end)
		return;
	if (extents->count && fill_of(extent) == reader->last_fill) {
		extents->items[extents->count - 1].end = extent->end;
		extents->items[extents->count - 1].resident_bytes += extent->resident_bytes;
		extents->items[extents->count - 1].huge_bytes += extent->huge_bytes;
	} else if (extents->count < reader->query->most_extents) {
		vec_push(extents, *extent);
		reader->last_fill = fill_of(extent);
	} else {
		reader->stopped = true;
	}
}

/* Closes the regions before `address`. */
static void advance(struct reader *reader, uint64_t address)
{
	uint64_t region_bytes = reader->query->region_bytes, end = reader->query->mapping.end;
	uint64_t start = address >= end ? end : address - address % region_bytes;

	if (address < reader->region.end)
		return;
	append(reader, &reader->region);
	append(reader, &(struct page_extent){ .start = reader->region.end, .end = start });
	reader->region =
		(struct page_extent){ .start = start, .end = MIN(start + region_bytes, end) };
}

static void add_present(struct reader *reader, uint64_t start, uint64_t end, bool huge)
{
	while (start < MIN(end, reader->query->mapping.end)) {
		uint64_t bytes;

		advance(reader, start);
		bytes = MIN(end, reader->region.end) - start;
		reader->region.resident_bytes += bytes;
		reader->region.huge_bytes += huge ? bytes : 0;
		start += bytes;
	}
}

/* Each of these reads some pages from `start`, and returns where it got to: `start` if it failed.
 */
static uint64_t scan_some(struct reader *reader, uint64_t start)
{
	struct scan_run runs[BATCH];
	struct scan_arguments scan = {
		.size = sizeof(scan),
		.start = start,
		.end = MIN(start + SCAN_WINDOW_BYTES, reader->query->mapping.end),
		.runs = (uintptr_t)runs,
		.run_count = BATCH,
		.inverted = CATEGORY_ZERO_PAGE,
		.required = CATEGORY_PRESENT | CATEGORY_ZERO_PAGE,
		.returned = CATEGORY_PRESENT | CATEGORY_HUGE,
	};
	int count = ioctl(reader->query->pagemap_fd, SCAN_PAGEMAP, &scan);

	for (int i = 0; i < count; i++)
		add_present(reader, runs[i].start, runs[i].end, runs[i].categories & CATEGORY_HUGE);
	if (count < 0)
		return start;
	/* Some kernels leave `walk_end` at an earlier stop of the same call. */
	return count ? MAX(scan.walk_end, runs[count - 1].end) : scan.walk_end;
}

static uint64_t read_some(struct reader *reader, uint64_t start)
{
	uint64_t entries[BATCH], page_bytes = getpagesize();
	size_t wanted = MIN(BATCH, (reader->query->mapping.end - start) / page_bytes);
	ssize_t got = pread(reader->query->pagemap_fd, entries, wanted * sizeof(entries[0]),
			    (off_t)(start / page_bytes * sizeof(entries[0])));

	for (ssize_t i = 0; i < got / (ssize_t)sizeof(entries[0]); i++, start += page_bytes)
		if (entries[i] & ENTRY_PRESENT)
			add_present(reader, start, start + page_bytes, false);
	return start;
}

/* Returns whether it got anywhere. */
static bool read_with(struct reader *reader, uint64_t (*some)(struct reader *, uint64_t))
{
	const struct residency_query *query = reader->query;
	uint64_t at = query->mapping.start, next;

	while (at < query->mapping.end && !reader->stopped && now_ns() < query->deadline_ns &&
	       (next = some(reader, at)) > at)
		at = next;
	advance(reader, at);
	return at > query->mapping.start;
}

static bool could_be_huge(const struct page_extent *extent, uint64_t region_bytes)
{
	return fill_of(extent) == FULL && extent->end - extent->start >= region_bytes;
}

static void spread_huge_bytes(const struct residency_query *query, page_extent_list *extents)
{
	double full_bytes = 0;

	vec_each(extent, extents)
		full_bytes += could_be_huge(extent, query->region_bytes)
				      ? (double)extent->resident_bytes
				      : 0;
	vec_each(extent, extents)
		if (could_be_huge(extent, query->region_bytes))
			extent->huge_bytes =
				(uint64_t)((double)extent->resident_bytes *
					   MIN((double)query->mapping.huge_bytes / full_bytes, 1));
}

static bool is_alike_throughout(const struct page_extent *mapping)
{
	uint64_t bytes = mapping->end - mapping->start;

	return !mapping->resident_bytes || mapping->huge_bytes >= bytes ||
	       (!mapping->huge_bytes && mapping->resident_bytes >= bytes);
}

void residency_read(const struct residency_query *query, page_extent_list *extents)
{
	uint64_t start = query->mapping.start;
	uint64_t first_end =
		MIN(start - start % query->region_bytes + query->region_bytes, query->mapping.end);
	struct reader reader = { query, extents, .region = { .start = start, .end = first_end } };

	if (is_alike_throughout(&query->mapping))
		vec_push(extents, query->mapping);
	else if (!read_with(&reader, scan_some) && read_with(&reader, read_some))
		spread_huge_bytes(query, extents);
}
