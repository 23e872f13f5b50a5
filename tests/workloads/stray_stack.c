/* stray_stack ADDRESS TURNS: spins with ADDRESS in its stack pointer, as any x86 program may. */
#include <stdlib.h>

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	unsigned long address = strtoul(argv[1], NULL, 0), turns = strtoul(argv[2], NULL, 0);

#if defined(__x86_64__)
	__asm__ volatile("xchg %0, %%rsp; 1: dec %1; jnz 1b; xchg %0, %%rsp"
			 : "+r"(address), "+r"(turns));
#endif
	return !address;
}
