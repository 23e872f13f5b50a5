/*
 * Two functions with the same loop, which run for SECONDS each. The second has a frame, and leaves
 * the address of other code where the first has its return address.
 */
#include "workload.h"

#define PADDING ".rept 32; nop; .endr;"
#ifdef __x86_64__
#define SPIN PADDING "1: dec %rdi; jnz 1b;" PADDING
#define ENTER "lea bare + 1(%rip), %rax; push %rax;"
#define LEAVE "pop %rax;"
#else
#define SPIN PADDING "1: subs x0, x0, #1; b.ne 1b;" PADDING
#define ENTER "stp x29, x30, [sp, #-16]!; adr x30, bare + 4;"
#define LEAVE "ldp x29, x30, [sp], #16;"
#endif
#define FUNCTION(name, code)                                                                       \
	void name(uint64_t turns);                                                                 \
	__asm__(".text; .balign 512; .globl " #name "; .type " #name ", %function;" #name ":" code \
		"ret; .size " #name ", . - " #name)

FUNCTION(bare, SPIN);
FUNCTION(framed, ENTER SPIN LEAVE);

int main(int argc, char **argv)
{
	double seconds = argc == 2 ? atof(argv[1]) : 0;

	while (cpu_seconds() < seconds)
		bare(1000000);
	while (cpu_seconds() < 2 * seconds)
		framed(1000000);
	return 0;
}
