/*
 * The layout of perf's data-source word (union perf_mem_data_src). It is spelled out here since BPF
 * needs it too, and since older kernel headers lack the newer values. Raw IBS and SPE records are
 * turned into such words, so that one decoder serves every source.
 */
#pragma once

#include <linux/types.h>

#define DATA_OP_NA (1ULL << 0)
#define DATA_OP_LOAD (1ULL << 1)
#define DATA_OP_STORE (1ULL << 2)

#define DATA_HIT (1ULL << 6)
#define DATA_MISS (1ULL << 7)

/* The old encoding of the level: one bit each. */
#define DATA_OLD_L1 (1ULL << 8)
#define DATA_OLD_LFB (1ULL << 9)
#define DATA_OLD_L2 (1ULL << 10)
#define DATA_OLD_L3 (1ULL << 11)
#define DATA_OLD_RAM (1ULL << 12)
#define DATA_OLD_RAM_1_HOP (1ULL << 13)
#define DATA_OLD_RAM_2_HOPS (1ULL << 14)
#define DATA_OLD_CACHE_1_HOP (1ULL << 15)
#define DATA_OLD_CACHE_2_HOPS (1ULL << 16)
#define DATA_OLD_IO (1ULL << 17)
#define DATA_OLD_UNCACHED (1ULL << 18)

#define DATA_SNOOP_NONE (1ULL << 20)
#define DATA_SNOOP_HIT (1ULL << 21)
#define DATA_SNOOP_MISS (1ULL << 22)
#define DATA_SNOOP_HITM (1ULL << 23)
#define DATA_SNOOP_FWD (1ULL << 38)
#define DATA_SNOOP_PEER (1ULL << 39)

#define DATA_LOCK_NA (1ULL << 24)
#define DATA_LOCKED (1ULL << 25)

#define DATA_TLB_BITS (0x7fULL << 26)
#define DATA_TLB_HIT (1ULL << 27)
#define DATA_TLB_MISS (1ULL << 28)

#define DATA_REMOTE (1ULL << 37)

/* The new encoding of the level: a number. */
enum data_level {
	DATA_LEVEL_L1 = 1,
	DATA_LEVEL_L2 = 2,
	DATA_LEVEL_L3 = 3,
	DATA_LEVEL_L4 = 4,
	DATA_LEVEL_L2_MISS_BUFFER = 5,
	DATA_LEVEL_MEMORY_SIDE_CACHE = 6,
	DATA_LEVEL_L0 = 7,
	DATA_LEVEL_UNCACHED = 8,
	DATA_LEVEL_CXL = 9,
	DATA_LEVEL_IO = 10,
	DATA_LEVEL_CACHE = 11,
	DATA_LEVEL_LFB = 12,
	DATA_LEVEL_RAM = 13,
	DATA_LEVEL_PMEM = 14,
};

enum {
	DATA_LEVEL_SHIFT = 33,
	DATA_LEVEL_MASK = 0xf,
	DATA_HOPS_SHIFT = 43, /* holds the hops plus 1 */
	DATA_HOPS_MASK = 0x7,
};

#define DATA_LEVEL(name) ((__u64)DATA_LEVEL_##name << DATA_LEVEL_SHIFT)
#define DATA_HIT_IN(name) (DATA_HIT | DATA_LEVEL(name))
#define DATA_HOPS(hops) (((hops) + 1ULL) << DATA_HOPS_SHIFT)

/* Bits outside these would only split the counts. */
#define DATA_DECODED_BITS (((1ULL << 40) - 1) | (__u64)DATA_HOPS_MASK << DATA_HOPS_SHIFT)
