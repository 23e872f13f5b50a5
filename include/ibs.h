/* AMD's raw IBS record, which holds more than the kernel decodes, and before 6.1 all there is. */
#pragma once

#include "data_source_bits.h"

struct ibs_registers {
	__u64 control, ip, data, data2, data3, address, physical_address;
};

/* A raw sample starts at `capabilities`. */
struct ibs_record {
	__u32 unused, capabilities;
	struct ibs_registers registers;
};

#define IBS_RAW_BYTES (sizeof(__u32) + sizeof(struct ibs_registers))

#define IBS_HAS_ZEN4_SOURCES (1U << 11)
#define IBS_HAS_TLB_PAGE_SIZE (1U << 19)

#define IBS_DATA_IP_INVALID (1ULL << 38)

#define IBS_DATA2_REMOTE_NODE (1ULL << 4)
#define IBS_DATA2_LINE_OWNED (1ULL << 5) /* clear: the line was modified */

#define IBS_LOAD (1ULL << 0)
#define IBS_STORE (1ULL << 1)
#define IBS_L1_TLB_MISS (1ULL << 2)
#define IBS_L2_TLB_MISS (1ULL << 3)
#define IBS_L1_TLB_2M (1ULL << 4)
#define IBS_L1_TLB_1G (1ULL << 5)
#define IBS_L2_TLB_2M (1ULL << 6)
#define IBS_L1_MISS (1ULL << 7)
#define IBS_UNCACHED (1ULL << 14)
#define IBS_LOCKED (1ULL << 15)
#define IBS_MISS_UNDER_WAY (1ULL << 16)
#define IBS_ADDRESS_VALID (1ULL << 17)
#define IBS_PHYSICAL_VALID (1ULL << 18)
#define IBS_L2_TLB_1G (1ULL << 19)
#define IBS_L2_MISS (1ULL << 20)
#define IBS_PREFETCH (1ULL << 21)

enum ibs_quirk {
	IBS_QUIRK_NO_LINE_STATE = 1 << 0, /* Zen 3 cannot tell a modified line */
	IBS_QUIRK_ERRATUM_1293 = 1 << 1,  /* no valid source for prefetches and joined misses */
};

static inline __u32 ibs_quirks(__u32 family, __u32 model)
{
	if (family != 0x19)
		return 0;
	if (model <= 0xf)
		return IBS_QUIRK_NO_LINE_STATE | IBS_QUIRK_ERRATUM_1293;
	return model >= 0x20 && model <= 0x5f ? IBS_QUIRK_NO_LINE_STATE : 0;
}

/* Where a load that missed L2 was served, or 0. */
static inline __u64 ibs_far_source(__u64 data2, __u32 capabilities, __u32 quirks)
{
	const __u64 other_node = DATA_REMOTE | DATA_HOPS(1);
	__u64 node = data2 & IBS_DATA2_REMOTE_NODE ? other_node : 0;
	__u64 hitm = data2 & IBS_DATA2_LINE_OWNED || quirks & IBS_QUIRK_NO_LINE_STATE
			     ? 0
			     : DATA_SNOOP_HITM;
	__u64 code = data2 & 7;

	if (capabilities & IBS_HAS_ZEN4_SOURCES)
		code |= (data2 >> 6 & 3) << 3;
	if (code == 3)
		return DATA_HIT_IN(RAM) | node;
	if (code == 7)
		return DATA_HIT_IN(IO);
	if (!(capabilities & IBS_HAS_ZEN4_SOURCES)) {
		if (code == 2)
			return DATA_HIT_IN(CACHE) | DATA_HOPS(0) | hitm;
		return code == 4 ? DATA_HIT_IN(CACHE) | other_node : 0;
	}
	if (code == 1)
		return DATA_HIT_IN(L3) | hitm;
	if (code == 2)
		return DATA_HIT_IN(CACHE) | DATA_REMOTE | DATA_HOPS(0) | hitm;
	if (code == 5)
		return DATA_HIT_IN(CACHE) | other_node | hitm;
	if (code == 6)
		return DATA_HIT_IN(PMEM) | node;
	return code == 8 ? DATA_HIT_IN(CXL) | node : 0;
}

static inline __u64 ibs_level(const struct ibs_registers *ibs, __u32 capabilities, __u32 quirks)
{
	__u64 data3 = ibs->data3, far = 0;
	int trusted = !(quirks & IBS_QUIRK_ERRATUM_1293) ||
		      !(data3 & (IBS_PREFETCH | IBS_MISS_UNDER_WAY));

	if (trusted && data3 & IBS_LOAD)
		far = ibs_far_source(ibs->data2, capabilities, quirks);
	if (data3 & IBS_UNCACHED)
		return far == DATA_HIT_IN(IO) ? far : DATA_HIT_IN(UNCACHED);
	if (!(data3 & IBS_L1_MISS))
		return DATA_HIT_IN(L1);
	if (trusted && !(data3 & IBS_L2_MISS))
		return DATA_HIT_IN(L2);
	if (far)
		return far;
	return data3 & IBS_MISS_UNDER_WAY ? DATA_HIT_IN(LFB) : 0;
}

static inline int ibs_has_tlb_result(__u64 data3, __u32 capabilities)
{
	if (capabilities & IBS_HAS_TLB_PAGE_SIZE && !(data3 & IBS_PHYSICAL_VALID))
		return 0;
	return (data3 & IBS_ADDRESS_VALID) != 0;
}

/* The data-source word, with DATA_OP_NA for an operation that touched no memory. */
static inline __u64 ibs_data_source(const struct ibs_registers *ibs, __u32 capabilities,
				    __u32 quirks)
{
	const __u64 walked = IBS_L1_TLB_MISS | IBS_L2_TLB_MISS;
	__u64 data3 = ibs->data3;
	__u64 word = data3 & IBS_LOAD ? DATA_OP_LOAD : DATA_OP_STORE;

	if (!(data3 & (IBS_LOAD | IBS_STORE)))
		return DATA_OP_NA | DATA_LOCK_NA;
	if (ibs_has_tlb_result(data3, capabilities))
		word |= (data3 & walked) == walked ? DATA_TLB_MISS : DATA_TLB_HIT;
	word |= data3 & IBS_LOCKED ? DATA_LOCKED : DATA_LOCK_NA;
	return word | ibs_level(ibs, capabilities, quirks);
}

/* Cycles; only a load that missed L1 has them. */
static inline __u32 ibs_latency(__u64 data3)
{
	return data3 & IBS_LOAD && data3 & IBS_L1_MISS ? data3 >> 32 & 0xffff : 0;
}

/* Cycles that the L1 TLB took to refill, from its second level or by a page walk. */
static inline __u32 ibs_tlb_refill_cycles(__u64 data3)
{
	return data3 & IBS_L1_TLB_MISS ? data3 >> 48 : 0;
}

/* The size of the TLB entry that served the access, as a shift; 0 if the record does not say. */
static inline __u8 ibs_tlb_page_shift(__u64 data3, __u32 capabilities)
{
	__u64 is_2m = data3 & IBS_L1_TLB_2M, is_1g = data3 & IBS_L1_TLB_1G;

	if (!ibs_has_tlb_result(data3, capabilities))
		return 0;
	if (!(capabilities & IBS_HAS_TLB_PAGE_SIZE) && data3 & IBS_L1_TLB_MISS) {
		if (data3 & IBS_L2_TLB_MISS)
			return 0;
		is_2m = data3 & IBS_L2_TLB_2M;
		is_1g = data3 & IBS_L2_TLB_1G;
	}
	if (is_1g)
		return is_2m ? 0 : 30;
	return is_2m ? 21 : 12;
}
