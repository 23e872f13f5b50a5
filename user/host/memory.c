#include "host/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/file.h"

enum {
	TEXT_BYTES = 4096
};

/* From a line such as "Rss: 12 kB". `label` starts with the newline before it. */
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

static uint64_t room_in_cgroups(void)
{
	char text[TEXT_BYTES], *path, *cut;
	uint64_t room = UINT64_MAX;
	int64_t limit, used;

	if (file_read_text(text, sizeof(text), "/proc/self/cgroup") < 0 ||
	    !(path = strstr(text, "0::/")))
		return room;
	path += strlen("0::");
	for (cut = strchrnul(path, '\n'); cut; cut = strrchr(path, '/')) {
		*cut = '\0';
		if (!file_read_number(&limit, "/sys/fs/cgroup%s/memory.max", path) &&
		    !file_read_number(&used, "/sys/fs/cgroup%s/memory.current", path))
			room = MIN(room, (uint64_t)MAX(limit - used, 0));
	}
	return room;
}

uint64_t memory_available_bytes(void)
{
	char text[TEXT_BYTES];

	if (file_read_text(text, sizeof(text), "/proc/meminfo") < 0)
		return 0;
	return MIN(labelled_bytes(text, "\nMemAvailable:"), room_in_cgroups());
}

uint64_t memory_huge_bytes(uint32_t pid)
{
	char text[TEXT_BYTES];

	if (file_read_text(text, sizeof(text), "/proc/%u/smaps_rollup", pid) < 0)
		return 0;
	return labelled_bytes(text, "\nAnonHugePages:") +
	       labelled_bytes(text, "\nShmemPmdMapped:") + labelled_bytes(text, "\nFilePmdMapped:");
}

uint64_t memory_resident_bytes(uint32_t pid)
{
	char text[TEXT_BYTES];

	return file_read_text(text, sizeof(text), "/proc/%u/smaps_rollup", pid) < 0
		       ? 0
		       : labelled_bytes(text, "\nRss:");
}
