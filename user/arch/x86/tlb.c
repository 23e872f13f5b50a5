#include "arch/x86/tlb.h"

enum {
	/* QEMU gives its made-up processors 512, and no real one of ours has so few. */
	MOST_UNLIKELY_ENTRIES = 512,
	AMD_FAMILY_ZEN_5 = 0x1a,
	AMD_SIZES_TIMES_32 = 1 << 14,
};

uint32_t tlb_entries_of_amd(const struct amd_tlb_leaves *leaves)
{
	uint32_t family = (leaves->signature >> 8 & 0xf) + (leaves->signature >> 20 & 0xff);
	uint32_t entries = leaves->l2_tlb >> 16 & 0xfff;

	/* A hypervisor may pass on Zen 5's count, and hide the bit that says how to read it. */
	if ((leaves->features & AMD_SIZES_TIMES_32) ||
	    (family >= AMD_FAMILY_ZEN_5 && entries < MOST_UNLIKELY_ENTRIES))
		entries *= 32;
	return entries > MOST_UNLIKELY_ENTRIES ? entries : 0;
}

#if defined(__x86_64__)
#include <cpuid.h>

enum {
	INTEL_TRANSLATION_LEAF = 0x18,
	INTEL_MOST_SUBLEAVES = 32,
	INTEL_INSTRUCTION_TLB = 2,
};

#define AMD_L2_LEAF 0x80000006
#define AMD_FEATURES_LEAF 0x80000021

static uint32_t amd_entries(void)
{
	struct amd_tlb_leaves leaves = { 0 };
	unsigned int unused;

	__get_cpuid(1, &leaves.signature, &unused, &unused, &unused);
	__get_cpuid(AMD_L2_LEAF, &unused, &leaves.l2_tlb, &unused, &unused);
	__get_cpuid(AMD_FEATURES_LEAF, &leaves.features, &unused, &unused, &unused);
	return tlb_entries_of_amd(&leaves);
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

uint32_t x86_tlb_entries(void)
{
	return amd_entries() ?: intel_entries();
}
#endif
