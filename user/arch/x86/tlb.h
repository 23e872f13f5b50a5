/* The size of the second-level data TLB, from CPUID. */
#pragma once

#include <stdint.h>

/* As host_ops.tlb_entries. */
uint32_t x86_tlb_entries(void);

/* CPUID's EAX of leaf 1, EBX of leaf 0x80000006 and EAX of leaf 0x80000021. */
struct amd_tlb_leaves {
	uint32_t signature, l2_tlb, features;
};

uint32_t tlb_entries_of_amd(const struct amd_tlb_leaves *leaves);
