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

size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

void trim_now_and_then(struct binary *binary)
{
	static long faults_at_trim, faults_at_look;
	struct rusage usage;

	if (getrusage(RUSAGE_SELF, &usage))
		return;
	long faults = usage.ru_minflt + usage.ru_majflt;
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
