/* What an SPE record says of where its data came from. */
#include "source/spe.h"

#include "data_source_bits.h"
#include "util/alloc.h"

enum event_bit {
	EVENT_L1_ACCESS = 1 << 2,
	EVENT_L1_MISS = 1 << 3,
	EVENT_TLB_ACCESS = 1 << 4,
	EVENT_TLB_WALK = 1 << 5,
	EVENT_L3_ACCESS = 1 << 8,
	EVENT_L3_MISS = 1 << 9,
	EVENT_REMOTE = 1 << 10,
	EVENT_L2_ACCESS = 1 << 19,
	EVENT_L2_MISS = 1 << 20,
	EVENT_MODIFIED = 1 << 21,
	EVENT_RECENTLY_FETCHED = 1 << 22,
	EVENT_SNOOPED = 1 << 23,
};

enum operation_bit {
	OPERATION_STORE = 1 << 0,
	OPERATION_ATOMIC = 1 << 2, /* these two only in the extended subclass */
	OPERATION_EXCLUSIVE = 1 << 3,
	OPERATION_SUBCLASS = 0xe2,
	OPERATION_EXTENDED = 0x02,
};

enum {
	SOURCE_CODES = 19
};

#define OWN(level) (DATA_HIT_IN(level) | DATA_SNOOP_NONE)
#define PEER(level) (DATA_HIT_IN(level) | DATA_SNOOP_PEER)
#define MODIFIED(level) (DATA_HIT_IN(level) | DATA_SNOOP_HITM)
#define SYSTEM_CACHE (DATA_HIT_IN(L3) | DATA_SNOOP_HIT)
#define OTHER_CHIP (DATA_REMOTE | DATA_SNOOP_PEER)

static const uint64_t neoverse_sources[SOURCE_CODES] = {
	[0x0] = OWN(L1),      [0x8] = OWN(L2),	[0x9] = PEER(L2),   [0xa] = PEER(L3),
	[0xb] = SYSTEM_CACHE, [0xc] = PEER(L3), [0xd] = OTHER_CHIP, [0xe] = OWN(RAM),
};

static const uint64_t ampereone_sources[SOURCE_CODES] = {
	[0x0] = PEER(L2), [0x3] = SYSTEM_CACHE, [0x5] = OTHER_CHIP,
	[0x7] = OWN(RAM), [0x8] = OWN(L1),	[0x9] = OWN(L2),
};

static const uint64_t hisilicon_sources[SOURCE_CODES] = {
	[0] = PEER(L2),
	[1] = MODIFIED(L2),
	[2] = SYSTEM_CACHE,
	[3] = MODIFIED(L3),
	[4] = PEER(L3),
	[5] = MODIFIED(L3),
	[6] = PEER(CACHE) | DATA_REMOTE,
	[7] = MODIFIED(CACHE) | DATA_REMOTE,
	[8] = OWN(RAM),
	[9] = DATA_HIT_IN(RAM) | DATA_REMOTE,
	[13] = OWN(IO),
	[16] = OWN(L2),
	[17] = MODIFIED(L2),
	[18] = OWN(L1),
};

static const struct {
	uint8_t implementer;
	uint16_t part;
	const uint64_t *sources;
} cores[] = {
	{ 0x41, 0xd0c, neoverse_sources },  /* Neoverse N1 */
	{ 0x41, 0xd49, neoverse_sources },  /* Neoverse N2 */
	{ 0x41, 0xd40, neoverse_sources },  /* Neoverse V1 */
	{ 0x41, 0xd4f, neoverse_sources },  /* Neoverse V2 */
	{ 0x41, 0xd84, neoverse_sources },  /* Neoverse V3 */
	{ 0x41, 0xd4b, neoverse_sources },  /* Cortex-A78C */
	{ 0x41, 0xd4d, neoverse_sources },  /* Cortex-A715 */
	{ 0x41, 0xd81, neoverse_sources },  /* Cortex-A720 */
	{ 0x41, 0xd89, neoverse_sources },  /* Cortex-A720AE */
	{ 0x41, 0xd87, neoverse_sources },  /* Cortex-A725 */
	{ 0x41, 0xd44, neoverse_sources },  /* Cortex-X1 */
	{ 0x41, 0xd4c, neoverse_sources },  /* Cortex-X1C */
	{ 0x41, 0xd4e, neoverse_sources },  /* Cortex-X3 */
	{ 0x41, 0xd82, neoverse_sources },  /* Cortex-X4 */
	{ 0x41, 0xd85, neoverse_sources },  /* Cortex-X925 */
	{ 0x4e, 0x010, neoverse_sources },  /* NVIDIA Olympus */
	{ 0xc0, 0xac4, ampereone_sources }, /* AmpereOne */
	{ 0x48, 0xd06, hisilicon_sources }, /* HiSilicon HIP12 */
};

static const struct cache_events {
	uint32_t access, miss;
	uint64_t level;
} caches[] = {
	{ EVENT_L1_ACCESS, EVENT_L1_MISS, DATA_LEVEL(L1) },
	{ EVENT_L2_ACCESS, EVENT_L2_MISS, DATA_LEVEL(L2) },
	{ EVENT_L3_ACCESS, EVENT_L3_MISS, DATA_LEVEL(L3) },
};

static uint64_t source_from_code(const struct spe_record *record, uint64_t midr)
{
	if (!record->has_source || record->source >= SOURCE_CODES)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
		if (cores[i].implementer == (midr >> 24 & 0xff) &&
		    cores[i].part == (midr >> 4 & 0xfff))
			return cores[i].sources[record->source];
	return 0;
}

/* The nearest cache that hit, or else the farthest that missed. */
static uint64_t level_from_events(uint64_t events)
{
	uint64_t missed = 0;

	for (const struct cache_events *cache = caches; cache < caches + ARRAY_SIZE(caches);
	     cache++) {
		if (events & cache->miss)
			missed = cache->level | DATA_MISS;
		else if (events & cache->access)
			return cache->level | DATA_HIT;
		if (events & EVENT_RECENTLY_FETCHED)
			return DATA_HIT_IN(LFB);
	}
	return missed;
}

static uint64_t operation_bits(uint8_t operation)
{
	bool extended = (operation & OPERATION_SUBCLASS) == OPERATION_EXTENDED;
	uint64_t word = operation & OPERATION_STORE ? DATA_OP_STORE : DATA_OP_LOAD;

	if (extended && operation & OPERATION_ATOMIC)
		return DATA_OP_LOAD | DATA_OP_STORE | DATA_LOCKED;
	return extended && operation & OPERATION_EXCLUSIVE ? word | DATA_LOCKED : word;
}

uint64_t spe_data_source(const struct spe_record *record, uint64_t midr)
{
	uint64_t events = record->events;
	uint64_t word = record->operation & OPERATION_STORE ? 0 : source_from_code(record, midr);

	if (!word)
		word = level_from_events(events);
	if (events & EVENT_SNOOPED && !(word & (DATA_SNOOP_NONE | DATA_SNOOP_HIT)))
		word |= events & EVENT_MODIFIED ? DATA_SNOOP_HITM : DATA_SNOOP_HIT;
	if (events & EVENT_REMOTE)
		word |= DATA_REMOTE;
	if (events & (EVENT_TLB_ACCESS | EVENT_TLB_WALK))
		word |= events & EVENT_TLB_WALK ? DATA_TLB_MISS : DATA_TLB_HIT;
	return word | operation_bits(record->operation);
}
