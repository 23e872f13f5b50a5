/* The machine's counts of what happened to huge pages since its boot, and its hugetlb pool. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct vmstat {
	uint64_t thp_faults, thp_fallbacks, thp_collapses, thp_splits, compaction_stalls;
	bool has_thp;
};

struct vmstat vmstat_read(void);

/* That of the default size, which vm.nr_hugepages counts. */
struct hugetlb_pool {
	uint64_t page_bytes;
	uint64_t pages, spare_pages; /* a spare one is free, and reserved by nobody */
};

struct hugetlb_pool hugetlb_pool_read(void);
