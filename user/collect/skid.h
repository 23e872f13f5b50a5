/* Whether timer interrupts land after a stalled access, or on it. Arm leaves that to each core. */
#pragma once

#include "insn/recipes.h"

enum {
	SKID_POSITIONS = 8,
};

/*
 * Interrupts a load that misses the cache, for some 10 ms, and counts where the interrupts land: on
 * the load, or that many instructions past it. It borrows SIGPROF meanwhile.
 */
void skid_measure(unsigned int landings[SKID_POSITIONS]);
/* SKID_NONE only on clear evidence. An emulator has no stalls, so it gives none. */
enum skid skid_of_landings(const unsigned int landings[SKID_POSITIONS]);
/* Measured where cores differ, unless PGBPF_TIMER_SKID is 0 or 1. */
enum skid skid_here(void);
