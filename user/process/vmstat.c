#include "process/vmstat.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/file.h"

static uint64_t count_after(const char *text, const char *label)
{
	const char *line = strstr(text, label);

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

struct vmstat vmstat_read(void)
{
	char text[1 << 14];

	file_read_text(text, sizeof(text), "/proc/vmstat");
	return (struct vmstat){
		.thp_faults = count_after(text, "\nthp_fault_alloc "),
		.thp_fallbacks = count_after(text, "\nthp_fault_fallback "),
		.thp_collapses = count_after(text, "\nthp_collapse_alloc "),
		.thp_splits = count_after(text, "\nthp_split_pmd "),
		.compaction_stalls = count_after(text, "\ncompact_stall "),
		.has_thp = strstr(text, "\nthp_fault_alloc "),
	};
}

static uint64_t pool_count(uint64_t page_bytes, const char *name)
{
	int64_t count = 0;

	file_read_number(&count, "/sys/kernel/mm/hugepages/hugepages-%" PRIu64 "kB/%s_hugepages",
			 page_bytes >> 10, name);
	return count;
}

struct hugetlb_pool hugetlb_pool_read(uint64_t page_bytes)
{
	uint64_t free_pages = pool_count(page_bytes, "free");
	uint64_t reserved_pages = pool_count(page_bytes, "resv");

	return (struct hugetlb_pool){ pool_count(page_bytes, "nr"),
				      free_pages - MIN(free_pages, reserved_pages) };
}
