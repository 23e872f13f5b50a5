#include "process/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "process/procfs.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	TEXT_BYTES = 4096
};

/* From a line such as "Rss: 12 kB". `label` starts with the newline before it, if any. */
static uint64_t labelled_bytes(const char *text, const char *label)
{
	const char *line = strstr(text, label);

	return line ? strtoull(line + strlen(label), NULL, 10) << 10 : 0;
}

uint64_t memory_huge_page_bytes(void)
{
	int64_t bytes;

	return file_read_number(&bytes, THP_SYSFS "/hpage_pmd_size") ? 0 : bytes;
}

uint64_t memory_available_bytes(void)
{
	scoped(memory_cgroup_deinit) struct memory_cgroup cgroup;
	cgroup_limit_list limits = { 0 };

	/* Where its cgroup cannot be read, the machine's room has to do. */
	memory_cgroup_init(&cgroup, 0);
	size_t count = memory_limits(&cgroup, &limits) ? MIN(limits.count, 1) : limits.count;
	uint64_t bytes = count ? UINT64_MAX : 0;

	for (size_t i = 0; i < count; i++)
		bytes = MIN(bytes, limits.items[i].room_bytes);
	vec_free(&limits);
	return bytes;
}

int memory_limits(const struct memory_cgroup *cgroup, cgroup_limit_list *limits)
{
	char text[TEXT_BYTES];
	int length = file_read_text(text, sizeof(text), "/proc/meminfo");

	limits->count = 0;
	if (length < 0)
		return length;
	vec_push(limits, { 0, labelled_bytes(text, "MemTotal:"),
			   labelled_bytes(text, "\nMemAvailable:"), .name = "MemTotal" });
	return memory_cgroup_read(cgroup, limits);
}

struct process_memory memory_of_process(uint32_t pid)
{
	char text[TEXT_BYTES];

	if (file_read_text(text, sizeof(text), "/proc/%u/smaps_rollup", proc_live_thread(pid)) < 0)
		return (struct process_memory){ 0 };
	return (struct process_memory){
		.huge_bytes = labelled_bytes(text, "\nAnonHugePages:") +
			      labelled_bytes(text, "\nShmemPmdMapped:") +
			      labelled_bytes(text, "\nFilePmdMapped:"),
		.resident_bytes = labelled_bytes(text, "\nRss:"),
		.proportional_bytes = labelled_bytes(text, "\nPss:"),
		.lazy_free_bytes = labelled_bytes(text, "\nLazyFree:"),
	};
}
