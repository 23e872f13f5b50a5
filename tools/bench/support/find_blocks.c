/*
 * find_blocks LOG: reads lines of "TIME ADDRESS", and for each prints "START BYTES SITE"
 * of the block that was last allocated around that address, or zeros.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "allocations.h"

enum {
	MAX_QUERIES = 1 << 20
};

static struct query {
	uint64_t time_ns, address;
	struct allocation block;
} queries[MAX_QUERIES], *by_address[MAX_QUERIES];
static size_t query_count;

static int compare_addresses(const void *a, const void *b)
{
	uint64_t first = (*(struct query *const *)a)->address,
		 second = (*(struct query *const *)b)->address;

	return (first > second) - (first < second);
}

static void read_queries(void)
{
	char line[64], *rest;

	while (query_count < MAX_QUERIES && fgets(line, sizeof(line), stdin)) {
		queries[query_count].time_ns = strtoull(line, &rest, 0);
		queries[query_count].address = strtoull(rest, NULL, 0);
		by_address[query_count] = &queries[query_count];
		query_count++;
	}
	qsort(by_address, query_count, sizeof(void *), compare_addresses);
}

static void offer(const struct allocation *block)
{
	size_t low = 0, high = query_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (by_address[middle]->address < block->start)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < query_count && by_address[low]->address - block->start < block->bytes; low++) {
		if (block->time_ns <= by_address[low]->time_ns)
			by_address[low]->block = *block;
	}
}

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	const struct allocation_log *log =
		fd < 0 ? MAP_FAILED
		       : mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_SHARED, fd, 0);

	if (log == MAP_FAILED || log->count > LOG_MAX_ALLOCATIONS) {
		fputs("find_blocks: the allocation log is missing, or was cut short\n", stderr);
		return 1;
	}
	read_queries();
	for (uint64_t i = 0; i < log->count; i++)
		offer(&log->allocations[i]);
	for (size_t i = 0; i < query_count; i++)
		printf("%" PRIu64 " %" PRIu32 " %" PRIu32 "\n", queries[i].block.start,
		       queries[i].block.bytes, queries[i].block.site);
	return 0;
}
