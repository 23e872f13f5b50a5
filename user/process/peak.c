#include "process/peak.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/file.h"

static uint64_t bytes_after(const char *status, const char *name)
{
	const char *line = strstr(status, name);

	return line ? strtoull(line + strlen(name), NULL, 10) * 1024 : 0;
}

static struct process_memory memory_of(pid_t pid)
{
	char status[4096];

	if (!pid || file_read_text(status, sizeof(status), "/proc/%d/status", pid) < 0)
		return (struct process_memory){ 0 };
	return (struct process_memory){
		pid, bytes_after(status, "RssAnon:") + bytes_after(status, "RssShmem:"),
		bytes_after(status, "RssFile:"), bytes_after(status, "VmHWM:")
	};
}

void memory_peak_look(struct memory_peak *peak, const pid_t pids[PEAK_PROCESSES])
{
	uint64_t own_bytes = 0, most_extra_bytes = 0;

	for (int i = 0; i < PEAK_PROCESSES; i++) {
		struct process_memory now = memory_of(pids[i]), *last = &peak->last[i];
		/* A high-water mark that rose tells of a peak since the last look. */
		bool rose = now.pid != last->pid || now.mark_bytes > last->mark_bytes;
		uint64_t extra_bytes =
			rose ? now.mark_bytes - MIN(now.mark_bytes, now.own_bytes) : now.file_bytes;

		own_bytes += now.own_bytes;
		most_extra_bytes = MAX(most_extra_bytes, extra_bytes);
		*last = now;
	}
	peak->bytes = MAX(peak->bytes, own_bytes + most_extra_bytes);
}
