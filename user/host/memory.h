/* The live machine's memory. Each call gives 0 for what it cannot read. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define THP_SYSFS "/sys/kernel/mm/transparent_hugepage"

uint64_t memory_huge_page_bytes(void);
/* What we could take without swapping, within the limits of our cgroup. */
uint64_t memory_available_bytes(void);
/* Of a process: on transparent huge pages, and resident. */
uint64_t memory_huge_bytes(uint32_t pid);
uint64_t memory_resident_bytes(uint32_t pid);
