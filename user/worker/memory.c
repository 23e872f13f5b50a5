#include "worker/memory.h"

#include <malloc.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
	FAULT_BYTES = 64 << 10, /* of a file, which one fault maps */
	LEAST_MAPPED_BYTES = 4 << 20,
	MOST_MAPPED_BYTES = 16 << 20,
	MOST_BYTES_WITH_HEAP = 20 << 20,
};

static long faults_at_trim, faults_at_look;

size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

long fault_count(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_SELF, &usage) ? 0 : usage.ru_minflt + usage.ru_majflt;
}

void trim_now(struct binary *binary)
{
	binary_trim(binary);
	malloc_trim(0);
	faults_at_trim = faults_at_look = fault_count();
}

void trim_now_and_then(struct binary *binary)
{
	long faults = fault_count();
	size_t mapped_bytes = (size_t)(faults - faults_at_trim) * FAULT_BYTES;

	/* Measuring the heap walks its free lists. */
	if (faults - faults_at_look < LEAST_MAPPED_BYTES / FAULT_BYTES)
		return;
	faults_at_look = faults;
	if (mapped_bytes < MOST_MAPPED_BYTES && mapped_bytes + heap_bytes() < MOST_BYTES_WITH_HEAP)
		return;
	binary_trim(binary);
	faults_at_trim = faults;
}
