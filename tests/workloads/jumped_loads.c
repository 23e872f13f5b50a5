/*
 * Jumps over loads from a mapping that it never reads. Each sample at a jump's target follows such
 * a load in memory, and has its address in a register. Prints the mapping's start.
 */
#include <string.h>

#include "workload.h"

#ifdef __x86_64__
#define JUMP_OVER_LOAD "jnz 1f\n mov (%1), %0\n1:\n"
#define COMPARE "test %1, %1\n"
/* Too many ways for a script to tell apart, so the recipe's address has to be retracted. */
#define CROWDED_JOIN "jnz 1f\n.rept 24\n cmp %1, (%%rsp)\n jne 1f\n .endr\n mov (%1), %0\n1:\n"
#else
#define JUMP_OVER_LOAD "b.ne 1f\n ldr %0, [%1]\n1:\n"
#define COMPARE "cmp %1, 0\n"
#define CROWDED_JOIN ""
#endif

enum {
	DECOY_BYTES = 8 << 20
};

LOOP void jump_over_loads(const char *decoy)
{
	long unused;

	for (int i = 0; i < 100000; i++)
		__asm__ volatile(COMPARE ".rept 16\n" JUMP_OVER_LOAD
					 ".endr\n.rept 16\n" CROWDED_JOIN ".endr"
				 : "=&r"(unused)
				 : "r"(decoy + DECOY_BYTES / 2)
				 : "cc");
}

int main(void)
{
	char *decoy = memset(map_advised(DECOY_BYTES, MADV_NOHUGEPAGE), 1, DECOY_BYTES);

	printf("%p\n", (void *)decoy);
	fflush(stdout);
	for (;;)
		jump_over_loads(decoy);
}
