/* The live machine's memory. A size that cannot be read is 0. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#include "process/cgroup_memory.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define THP_SYSFS "/sys/kernel/mm/transparent_hugepage"

uint64_t memory_huge_page_bytes(void);
/* What we could take without swapping, within the limits of our cgroup. */
uint64_t memory_available_bytes(void);
/* Replaces `limits` by the cgroup's and the machine's own, whose id is 0. Gives 0 or -errno. */
int memory_limits(const struct memory_cgroup *cgroup, cgroup_limit_list *limits);

struct process_memory {
	uint64_t huge_bytes; /* on transparent huge pages */
	uint64_t resident_bytes;
	uint64_t proportional_bytes; /* Pss: each page is divided among those that map it */
	uint64_t lazy_free_bytes;
};

struct process_memory memory_of_process(uint32_t pid);
