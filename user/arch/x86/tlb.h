/* The entries of AMD's second-level data TLB, from what CPUID says; 0 if that is not credible. */
#pragma once

#include <stdint.h>

/* CPUID's EAX of leaf 1, EBX of leaf 0x80000006 and EAX of leaf 0x80000021. */
struct amd_tlb_leaves {
	uint32_t signature, l2_tlb, features;
};

uint32_t tlb_entries_of_amd(const struct amd_tlb_leaves *leaves);
