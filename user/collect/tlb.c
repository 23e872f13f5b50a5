#include "collect/tlb.h"

#if defined(__x86_64__)
#include <cpuid.h>

enum {
	INTEL_TRANSLATION_LEAF = 0x18,
	INTEL_MOST_SUBLEAVES = 32,
	INTEL_INSTRUCTION_TLB = 2,
};

#define AMD_L2_LEAF 0x80000006
#define AMD_FEATURES_LEAF 0x80000021
#define AMD_SIZES_TIMES_32 (1U << 14)

static uint32_t amd_entries(void)
{
	unsigned int a, b, c, d, entries;

	if (!__get_cpuid(AMD_L2_LEAF, &a, &b, &c, &d))
		return 0;
	entries = b >> 16 & 0xfff;
	return __get_cpuid(AMD_FEATURES_LEAF, &a, &b, &c, &d) && a & AMD_SIZES_TIMES_32
		       ? entries * 32
		       : entries;
}

/* A level may be several arrays, each with a subleaf. */
static uint32_t intel_entries(void)
{
	unsigned int last = 0, a, b, sets, d, entries = 0;

	for (unsigned int i = 0; i <= last && i < INTEL_MOST_SUBLEAVES; i++) {
		if (!__get_cpuid_count(INTEL_TRANSLATION_LEAF, i, &a, &b, &sets, &d))
			return 0;
		unsigned int type = d & 31, level = d >> 5 & 7, holds_4k = b & 1, ways = b >> 16;

		last = i ? last : a;
		if (type && type != INTEL_INSTRUCTION_TLB && level == 2 && holds_4k)
			entries += ways * sets;
	}
	return entries;
}

uint32_t tlb_entries(void)
{
	return amd_entries() ?: intel_entries();
}
#else
uint32_t tlb_entries(void)
{
	return 0;
}
#endif
