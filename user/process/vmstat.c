#include "process/vmstat.h"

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

struct hugetlb_pool hugetlb_pool_read(void)
{
	char text[1 << 13];

	file_read_text(text, sizeof(text), "/proc/meminfo");
	uint64_t free_pages = count_after(text, "\nHugePages_Free:");

	return (struct hugetlb_pool){
		count_after(text, "\nHugepagesize:") << 10,
		count_after(text, "\nHugePages_Total:"),
		free_pages - MIN(free_pages, count_after(text, "\nHugePages_Rsvd:")),
	};
}
