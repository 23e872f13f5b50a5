#pragma once

#include <stdint.h>

/* How many base pages this processor's second-level data TLB holds; 0 if it does not say. */
uint32_t tlb_entries(void);
