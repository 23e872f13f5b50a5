#include "source/data_source.h"

#include "data_source_bits.h"

static const uint8_t numbered_levels[DATA_LEVEL_MASK + 1] = {
	[DATA_LEVEL_L0] = LEVEL_L1,	  [DATA_LEVEL_L1] = LEVEL_L1,
	[DATA_LEVEL_LFB] = LEVEL_LFB,	  [DATA_LEVEL_L2_MISS_BUFFER] = LEVEL_LFB,
	[DATA_LEVEL_L2] = LEVEL_L2,	  [DATA_LEVEL_L3] = LEVEL_L3,
	[DATA_LEVEL_L4] = LEVEL_L4,	  [DATA_LEVEL_MEMORY_SIDE_CACHE] = LEVEL_CACHE,
	[DATA_LEVEL_CACHE] = LEVEL_CACHE, [DATA_LEVEL_RAM] = LEVEL_RAM,
	[DATA_LEVEL_PMEM] = LEVEL_PMEM,	  [DATA_LEVEL_CXL] = LEVEL_CXL,
	[DATA_LEVEL_IO] = LEVEL_IO,	  [DATA_LEVEL_UNCACHED] = LEVEL_UNCACHED,
};

/* Nearest first: before Zen 4, IBS reports a cache of its own node as both L3 and remote. */
static const struct old_level {
	uint64_t bit;
	uint8_t level, hops;
} old_levels[] = {
	{ DATA_OLD_L1, LEVEL_L1, 0 },
	{ DATA_OLD_LFB, LEVEL_LFB, 0 },
	{ DATA_OLD_L2, LEVEL_L2, 0 },
	{ DATA_OLD_L3, LEVEL_L3, 0 },
	{ DATA_OLD_RAM, LEVEL_RAM, 0 },
	{ DATA_OLD_RAM_1_HOP, LEVEL_RAM, 1 },
	{ DATA_OLD_RAM_2_HOPS, LEVEL_RAM, 2 },
	{ DATA_OLD_CACHE_1_HOP, LEVEL_CACHE, 1 },
	{ DATA_OLD_CACHE_2_HOPS, LEVEL_CACHE, 2 },
	{ DATA_OLD_IO, LEVEL_IO, 0 },
	{ DATA_OLD_UNCACHED, LEVEL_UNCACHED, 0 },
};

/* A word may have several of these. The first says most about contention. */
static const struct {
	uint64_t bit;
	uint8_t snoop;
} snoops[] = {
	{ DATA_SNOOP_HITM, SNOOP_HITM }, { DATA_SNOOP_PEER, SNOOP_PEER },
	{ DATA_SNOOP_FWD, SNOOP_FWD },	 { DATA_SNOOP_HIT, SNOOP_HIT },
	{ DATA_SNOOP_NONE, SNOOP_NONE }, { DATA_SNOOP_MISS, SNOOP_MISS },
};

static struct old_level old_level_of(uint64_t word)
{
	for (size_t i = 0; i < ARRAY_SIZE(old_levels); i++)
		if (word & old_levels[i].bit)
			return old_levels[i];
	return (struct old_level){ 0 };
}

static enum snoop snoop_of(uint64_t word)
{
	for (size_t i = 0; i < ARRAY_SIZE(snoops); i++)
		if (word & snoops[i].bit)
			return snoops[i].snoop;
	return SNOOP_UNKNOWN;
}

static enum answer answer_of(uint64_t yes, uint64_t no)
{
	if (yes)
		return ANSWER_YES;
	return no ? ANSWER_NO : ANSWER_UNKNOWN;
}

struct memory_source data_source_decode(uint64_t word)
{
	if (!word)
		return (struct memory_source){ 0 };
	struct old_level old = old_level_of(word);
	uint8_t numbered = numbered_levels[word >> DATA_LEVEL_SHIFT & DATA_LEVEL_MASK];
	struct memory_source memory = {
		.level = numbered ? numbered : old.level,
		.hit = answer_of(word & DATA_HIT, word & DATA_MISS),
		.hops = word >> DATA_HOPS_SHIFT & DATA_HOPS_MASK,
		.tlb_hit = answer_of(word & DATA_TLB_HIT, word & DATA_TLB_MISS),
		.snoop = snoop_of(word),
		.locked = answer_of(word & DATA_LOCKED, !(word & DATA_LOCK_NA)),
	};

	/* A miss does not say where the data was in the end. */
	memory.remote =
		answer_of(word & DATA_REMOTE || old.hops, memory.level && !(word & DATA_MISS));
	if (!memory.hops && old.hops)
		memory.hops = old.hops + 1;
	return memory;
}

enum answer snoop_is_remote(const struct memory_source *memory)
{
	bool is_of_core = memory->level == LEVEL_L2 || memory->level == LEVEL_L3;

	return is_of_core && memory->hops == 1 ? ANSWER_NO : memory->remote;
}
