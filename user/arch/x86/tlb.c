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
