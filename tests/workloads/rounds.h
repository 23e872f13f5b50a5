/*
 * Splits a loop's turns into rounds, for an emulated CPU. There a timer falls in step with an even
 * loop and always hits the same instruction, so rounds differ in length. A pause after the first
 * tenth lets the profiler, which shares the one CPU, learn the code.
 */
#pragma once

#include "workload.h"

struct rounds {
	long turns, done;
	uint64_t state;
};

/* More turns alone would leave the timer at the same place within a turn. */
static inline void waste_instructions(uint64_t count)
{
	if (count & 1)
		__asm__ volatile("nop");
	if (count & 2)
		__asm__ volatile(".rept 2\n nop\n .endr");
	if (count & 4)
		__asm__ volatile(".rept 4\n nop\n .endr");
	if (count & 8)
		__asm__ volatile(".rept 8\n nop\n .endr");
}

/* The turns of the next round; 0 at the end. */
static inline long next_round(struct rounds *rounds)
{
	long turns = 500 + (long)(next_random(&rounds->state) % 500), pause_at = rounds->turns / 10;

	if (rounds->done >= rounds->turns)
		return 0;
	if (rounds->done < pause_at && rounds->done + turns >= pause_at)
		sleep(2);
	waste_instructions(next_random(&rounds->state));
	rounds->done += turns;
	return turns;
}
