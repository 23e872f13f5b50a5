#pragma once

#include <stdint.h>

/* How many base pages this processor's second-level data TLB holds; 0 if it does not say. */
uint32_t tlb_entries(void);

/* CPUID's EAX of leaf 1, EBX of leaf 0x80000006 and EAX of leaf 0x80000021. */
struct amd_tlb_leaves {
	uint32_t signature, l2_tlb, features;
};

uint32_t tlb_entries_of_amd(const struct amd_tlb_leaves *leaves);
