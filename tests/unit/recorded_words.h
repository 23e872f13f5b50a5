/* Every distinct data-source word of six public Intel and AMD recordings, and what it means. */
#pragma once

#include "profile/profile.h"

#define N ANSWER_NO
#define Y ANSWER_YES

static const struct recorded_word {
	uint64_t word;
	enum access_op op;
	struct memory_source memory; /* level, hit, remote, hops, TLB hit, snoop, locked */
} recorded_words[] = {
	/* Skylake and Broadwell, with both encodings */
	{ 0x10268100142, OP_LOAD, { LEVEL_L1, Y, N, 0, Y, SNOOP_NONE, N } },
	{ 0x1026a100142, OP_LOAD, { LEVEL_L1, Y, N, 0, Y, SNOOP_NONE, Y } },
	{ 0x10468100442, OP_LOAD, { LEVEL_L2, Y, N, 0, Y, SNOOP_NONE, N } },
	{ 0x10650100842, OP_LOAD, { LEVEL_L3, Y, N, 0, N, SNOOP_NONE, N } },
	{ 0x10668100842, OP_LOAD, { LEVEL_L3, Y, N, 0, Y, SNOOP_NONE, N } },
	{ 0x11868100242, OP_LOAD, { LEVEL_LFB, Y, N, 0, Y, SNOOP_NONE, N } },
	{ 0x10668080082, OP_LOAD, { LEVEL_L3, N, 0, 0, Y, 0, N } },
	{ 0x11a68501042, OP_LOAD, { LEVEL_RAM, Y, N, 0, Y, SNOOP_NONE, N } },
	{ 0x1e05080144, OP_STORE, { LEVEL_L1, Y, N, 0, 0, 0, 0 } },
	{ 0x1e05080184, OP_STORE, { LEVEL_L1, N, 0, 0, 0, 0, 0 } },
	/* Zen 2 */
	{ 0x29080142, OP_LOAD, { LEVEL_L1, Y, N, 0, Y, 0, 0 } },
	{ 0x29080144, OP_STORE, { LEVEL_L1, Y, N, 0, Y, 0, 0 } },
	{ 0x29080244, OP_STORE, { LEVEL_LFB, Y, N, 0, Y, 0, 0 } },
	{ 0x29080444, OP_STORE, { LEVEL_L2, Y, N, 0, Y, 0, 0 } },
	{ 0x49080142, OP_LOAD, { LEVEL_L1, Y, N, 0, Y, 0, 0 } },
	{ 0x5080021, OP_UNKNOWN, { 0 } },
	{ 0x5080142, OP_LOAD, { LEVEL_L1, Y, N, 0, 0, 0, 0 } },
	{ 0x5080144, OP_STORE, { LEVEL_L1, Y, N, 0, 0, 0, 0 } },
	{ 0x51808842, OP_LOAD, { LEVEL_L3, Y, N, 0, N, SNOOP_HITM, 0 } },
	/* Ivy Bridge, with the old encoding alone */
	{ 0x68100142, OP_LOAD, { LEVEL_L1, Y, N, 0, Y, SNOOP_NONE, N } },
	{ 0x68100242, OP_LOAD, { LEVEL_LFB, Y, N, 0, Y, SNOOP_NONE, N } },
	{ 0x68100442, OP_LOAD, { LEVEL_L2, Y, N, 0, Y, SNOOP_NONE, N } },
	{ 0x6a100142, OP_LOAD, { LEVEL_L1, Y, N, 0, Y, SNOOP_NONE, Y } },
};

#undef N
#undef Y
