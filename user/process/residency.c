#include "process/residency.h"

#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "process/pagemap.h"
#include "process/segment.h"
#include "util/clock.h"

#define SCAN_WINDOW_BYTES (2ULL << 30) /* between looks at the clock */

enum {
	BATCH = 2048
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
	page_extent_list mapped; /* of a segment: what this process has of it */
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
	struct page_extent *last = vec_last(extents);

	if (reader->stopped || extent->start >= extent->end)
		return;
	if (last && fill_of(extent) == reader->last_fill &&
	    !extent->cow_bytes == !last->cow_bytes) {
		last->end = extent->end;
		last->resident_bytes += extent->resident_bytes;
		last->huge_bytes += extent->huge_bytes;
		last->cow_bytes += extent->cow_bytes;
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
	uint64_t region_bytes = reader->query->region_bytes, end = reader->query->end;
	uint64_t start = address >= end ? end : address - address % region_bytes;

	if (address < reader->region.end)
		return;
	append(reader, &reader->region);
	append(reader, &(struct page_extent){ .start = reader->region.end, .end = start });
	reader->region =
		(struct page_extent){ .start = start, .end = MIN(start + region_bytes, end) };
}

static void add_present(struct reader *reader, uint64_t start, uint64_t end, bool huge, bool cow)
{
	while (start < MIN(end, reader->query->end)) {
		uint64_t bytes;

		advance(reader, start);
		bytes = MIN(end, reader->region.end) - start;
		reader->region.resident_bytes += bytes;
		reader->region.huge_bytes += huge ? bytes : 0;
		reader->region.cow_bytes += cow ? bytes : 0;
		start += bytes;
	}
}

/* Up to BATCH of them. How many it got. */
static size_t read_entries(int pagemap_fd, uint64_t start, uint64_t end, uint64_t *entries)
{
	uint64_t page_bytes = getpagesize();
	ssize_t got = pread(pagemap_fd, entries,
			    MIN(BATCH, (end - start) / page_bytes) * sizeof(*entries),
			    (off_t)(start / page_bytes * sizeof(*entries)));

	return got < 0 ? 0 : got / sizeof(*entries);
}

static bool is_cow(uint64_t entry, bool file_backed)
{
	if (file_backed)
		return !(entry & ENTRY_FILE);
	return (entry & (ENTRY_FILE | ENTRY_EXCLUSIVE)) != ENTRY_EXCLUSIVE;
}

/* Returns where it got to: `start` if it failed. */
static uint64_t add_entries(struct reader *reader, uint64_t start, uint64_t end)
{
	const struct residency_query *query = reader->query;
	uint64_t entries[BATCH], page_bytes = getpagesize();
	size_t count = read_entries(query->pagemap_fd, start, end, entries);

	for (size_t i = 0; i < count; i++, start += page_bytes) {
		bool cow = is_cow(entries[i], query->file_backed);
		/* Where smaps saw nothing shared, only the zero page can look so. */
		bool zero_page = cow && !query->file_backed && !query->mapping.cow_bytes;

		if (entries[i] & ENTRY_PRESENT && !zero_page)
			add_present(reader, start, start + page_bytes, false,
				    cow && query->mapping.cow_bytes);
	}
	return start;
}

/* A scan does not tell who else maps a page. That takes its entry, which is far slower. */
static bool add_run(struct reader *reader, const struct scan_run *run)
{
	bool huge = run->categories & CATEGORY_HUGE;

	if (huge || !reader->query->mapping.cow_bytes) {
		add_present(reader, run->start, run->end, huge, false);
		return true;
	}
	for (uint64_t at = run->start, next; at < run->end; at = next)
		if ((next = add_entries(reader, at, run->end)) == at)
			return false;
	return true;
}

/* This and read_some() read some pages, and return where they got to: `start` if they failed. */
static uint64_t scan_some(struct reader *reader, uint64_t start)
{
	struct scan_run runs[BATCH];
	struct scan_arguments scan = {
		.size = sizeof(scan),
		.start = start,
		.end = MIN(start + SCAN_WINDOW_BYTES, reader->query->end),
		.runs = (uintptr_t)runs,
		.run_count = BATCH,
		.inverted = CATEGORY_ZERO_PAGE,
		.required = CATEGORY_PRESENT | CATEGORY_ZERO_PAGE,
		.returned = CATEGORY_PRESENT | CATEGORY_HUGE,
	};
	int count = ioctl(reader->query->pagemap_fd, SCAN_PAGEMAP, &scan);

	for (int i = 0; i < count && !reader->stopped; i++)
		if (!add_run(reader, &runs[i]))
			reader->stopped = true;
	if (count < 0)
		return start;
	/* Some kernels leave `walk_end` at an earlier stop of the same call. */
	return count ? MAX(scan.walk_end, runs[count - 1].end) : scan.walk_end;
}

static uint64_t read_some(struct reader *reader, uint64_t start)
{
	return add_entries(reader, start, reader->query->end);
}

/* A run of a segment's resident pages is huge where this process maps it so. */
static void add_segment_run(struct reader *reader, uint64_t at, uint64_t end)
{
	vec_each(extent, &reader->mapped) {
		if (extent->huge_bytes < extent->end - extent->start || extent->end <= at ||
		    extent->start >= end)
			continue;
		add_present(reader, at, extent->start, false, false);
		add_present(reader, MAX(at, extent->start), MIN(extent->end, end), true, false);
		at = extent->end;
	}
	add_present(reader, at, end, false, false);
}

static uint64_t read_some_of_segment(struct reader *reader, uint64_t start)
{
	const struct residency_query *query = reader->query;
	uint64_t page_bytes = getpagesize();
	size_t pages = MIN(BATCH, (query->end - start) / page_bytes);
	unsigned char is_resident[BATCH];

	if (!segment_find_resident(query->segment_fd,
				   start - query->mapping.start + query->file_offset, pages,
				   is_resident))
		return start;
	for (size_t first = 0, end = 0; first < pages; first = end) {
		while (end < pages && is_resident[end] == is_resident[first])
			end++;
		if (is_resident[first])
			add_segment_run(reader, start + first * page_bytes,
					start + end * page_bytes);
	}
	return start + pages * page_bytes;
}

/* Returns whether it got anywhere. */
static bool read_with(struct reader *reader, uint64_t (*some)(struct reader *, uint64_t))
{
	const struct residency_query *query = reader->query;
	uint64_t at = query->start, next;

	while (at < query->end && !reader->stopped && now_ns() < query->deadline_ns &&
	       (next = some(reader, at)) > at)
		at = next;
	advance(reader, at);
	return at > query->start;
}

static bool could_be_huge(const struct page_extent *extent, uint64_t region_bytes)
{
	return fill_of(extent) == FULL && extent->end - extent->start >= region_bytes;
}

static void spread_huge_bytes(const struct residency_query *query, page_extent_list *extents)
{
	uint64_t unread_bytes = query->mapping.resident_bytes, full_bytes = 0;

	vec_each(extent, extents) {
		unread_bytes -= MIN(extent->resident_bytes, unread_bytes);
		full_bytes +=
			could_be_huge(extent, query->region_bytes) ? extent->resident_bytes : 0;
	}
	vec_each(extent, extents)
		if (could_be_huge(extent, query->region_bytes))
			extent->huge_bytes =
				(uint64_t)((double)extent->resident_bytes *
					   MIN((double)query->mapping.huge_bytes /
						       (double)(full_bytes + unread_bytes),
					       1));
}

static bool is_alike_throughout(const struct page_extent *mapping)
{
	uint64_t bytes = mapping->end - mapping->start;

	return !mapping->resident_bytes || mapping->huge_bytes >= bytes ||
	       (!mapping->huge_bytes && !mapping->cow_bytes && mapping->resident_bytes >= bytes);
}

void residency_read(const struct residency_query *query, page_extent_list *extents)
{
	uint64_t start = query->start, bytes = query->end - start;
	uint64_t first_end =
		MIN(start - start % query->region_bytes + query->region_bytes, query->end);
	struct reader reader = { query, extents, .region = { .start = start, .end = first_end } };

	if (query->segment_fd > 0 &&
	    query->mapping.resident_bytes < query->mapping.end - query->mapping.start) {
		struct residency_query own = *query;

		own.segment_fd = 0;
		if (query->mapping.huge_bytes)
			residency_read(&own, &reader.mapped);
		read_with(&reader, read_some_of_segment);
		vec_free(&reader.mapped);
	} else if (is_alike_throughout(&query->mapping))
		vec_push(extents, { start, query->end, MIN(query->mapping.resident_bytes, bytes),
				    MIN(query->mapping.huge_bytes, bytes),
				    MIN(query->mapping.cow_bytes, bytes) });
	else if (!read_with(&reader, scan_some) && read_with(&reader, read_some))
		spread_huge_bytes(query, extents);
}

bool residency_find_anonymous(int pagemap_fd, uint64_t start, size_t pages,
			      unsigned char *is_resident)
{
	uint64_t entries[BATCH];

	if (read_entries(pagemap_fd, start, start + pages * getpagesize(), entries) != pages)
		return false;
	for (size_t i = 0; i < pages; i++)
		is_resident[i] = (entries[i] & (ENTRY_PRESENT | ENTRY_FILE)) == ENTRY_PRESENT;
	return true;
}

bool residency_count(int pagemap_fd, bool file_backed, struct page_extent *extent)
{
	uint64_t entries[BATCH], page_bytes = getpagesize();

	extent->resident_bytes = extent->cow_bytes = 0;
	for (uint64_t at = extent->start; at < extent->end;) {
		size_t count = read_entries(pagemap_fd, at, extent->end, entries);

		if (!count)
			return false;
		for (size_t i = 0; i < count; i++, at += page_bytes) {
			if (!(entries[i] & ENTRY_PRESENT))
				continue;
			extent->resident_bytes += page_bytes;
			extent->cow_bytes += is_cow(entries[i], file_backed) ? page_bytes : 0;
		}
	}
	return true;
}
