/*
 * moved grown|over-file|file: reads and writes memory that mremap() has moved, and unmaps it before
 * /proc can tell. `over-file` lands where a file was, and `file` is a moved mapping of one.
 */
#include <fcntl.h>
#include <string.h>

#include "workload.h"

enum {
	BYTES = 32 << 20,
};

/* It reads nothing else, such as the constants that timing takes. */
LOOP uint64_t touch_moved(volatile char *memory, uint64_t state)
{
	for (int i = 0; i < 100000; i++)
		memory[next_random(&state) % BYTES]++;
	return state;
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";
	int is_file = !strcmp(mode, "file"), fd = memfd_create("moved", 0);
	char *memory =
		mmap(NULL, MIB, PROT_READ | PROT_WRITE,
		     is_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, is_file ? fd : -1, 0);
	/* Far from whatever else has been mapped. */
	char *place = (char *)((uintptr_t)memory / 4 & -(uintptr_t)BYTES);

	if (memory == MAP_FAILED || ftruncate(fd, BYTES))
		return 1;
	if (!strcmp(mode, "over-file") &&
	    munmap(mmap(place, BYTES, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0), BYTES))
		return 1;
	if (mremap(memory, MIB, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place) != place)
		return 1;
	uint64_t state = 1;

	memset(place, 1, BYTES);
	for (double end = cpu_seconds() + 0.1; cpu_seconds() < end;)
		state = touch_moved(place, state);
	return munmap(place, BYTES);
}
