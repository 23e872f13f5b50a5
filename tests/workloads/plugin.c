/*
 * A library for call_chains.c. Builds with other values of FRAME_WORDS have their code at the same
 * offsets, and other frames. Each is full of an address that would pass for a return address.
 */
#include <stdlib.h>

#ifndef FRAME_WORDS
#define FRAME_WORDS 40
#endif

void enter(void (*work)(void))
{
	void *volatile words[FRAME_WORDS];

	for (volatile int i = 0; i < FRAME_WORDS; i++)
		words[i] = (char *)abort + 1;
	work();
	words[0] = words[1];
}
