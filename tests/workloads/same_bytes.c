/*
 * same_bytes UID rax|r8: two loads whose 32 bytes of code are equal, and whose base registers are
 * not. Either reads at byte 8 of a cache line, while the other's register points to byte 40.
 */
#include <string.h>

#include "workload.h"

enum {
	BYTES = 64 << 20,
	READ_OFFSET = 8,
	UNREAD_OFFSET = 40,
};

/* b2 is `mov $byte, %dl`. An odd run of it takes the prefix off `mov (%r8), %ecx`. */
#define LOAD_AFTER(run, in_rax, in_r8)                                                             \
	__asm__ volatile("mov %1, %%r8\n .p2align 7\n .fill " #run ", 1, 0xb2\n"                   \
			 ".byte 0x41, 0x8b, 0x08\n .fill 8, 1, 0x90"                               \
			 :                                                                         \
			 : "a"(in_rax), "r"(in_r8)                                                 \
			 : "rcx", "rdx", "r8", "memory")

LOOP void load_by_rax(const char *line)
{
	LOAD_AFTER(31, line + READ_OFFSET, line + UNREAD_OFFSET);
}

LOOP void load_by_r8(const char *line)
{
	LOAD_AFTER(32, line + UNREAD_OFFSET, line + READ_OFFSET);
}

int main(int argc, char **argv)
{
	if (argc != 3 || setuid(strtoul(argv[1], NULL, 10)))
		return 1;
	void (*load)(const char *) = strcmp(argv[2], "rax") == 0 ? load_by_rax : load_by_r8;
	const char *lines = memset(map_advised(BYTES, MADV_NOHUGEPAGE), 1, BYTES);
	uint64_t state = 1;

	for (double end = cpu_seconds() + 0.3; cpu_seconds() < end;)
		for (int i = 0; i < 100000; i++)
			load(lines + next_random(&state) * 64 % BYTES);
	return 0;
}
