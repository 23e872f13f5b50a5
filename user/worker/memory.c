#include "worker/memory.h"

#include <malloc.h>
#include <sys/resource.h>

enum {
	FAULTS_BETWEEN_TRIMS = 256,
};

size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* A fault on a file maps some 64K of it. */
void trim_now_and_then(struct binary *binary)
{
	static long faults_at_trim;
	struct rusage usage;

	if (getrusage(RUSAGE_SELF, &usage) ||
	    usage.ru_minflt + usage.ru_majflt - faults_at_trim < FAULTS_BETWEEN_TRIMS)
		return;
	binary_trim(binary);
	faults_at_trim = usage.ru_minflt + usage.ru_majflt;
}
