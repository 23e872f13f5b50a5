#include "process/survey.h"

#include <fcntl.h>
#include <sys/param.h>

#include "util/clock.h"
#include "util/scope.h"

enum {
	EXTENTS_PER_MAPPING = 512,
	EXTENTS_PER_PROCESS = 4096,
	EXTENTS_MS = 100, /* for all processes */
};

static void keep_mapping(void *context, const struct proc_mapping *seen)
{
	struct surveyed_process *process = context;
	struct proc_mapping mapping = *seen;

	mapping.area.name = str_copy(seen->area.name);
	vec_push(&process->mappings, mapping);
}

/* Takes the time that it uses off `*budget_ns`. */
static void read_extents(struct surveyed_process *process, uint64_t region_bytes,
			 uint64_t *budget_ns)
{
	scoped_free char *path = str_format("/proc/%u/pagemap", proc_live_thread(process->pid));
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	struct residency_query query = { fd, .region_bytes = region_bytes, now_ns() + *budget_ns,
					 EXTENTS_PER_MAPPING };

	vec_each(mapping, &process->mappings) {
		page_extent_list extents = { 0 };

		query.start = mapping->area.start;
		query.end = mapping->area.end;
		if (query.end - query.start < region_bytes || !mapping->resident_bytes ||
		    process->extents.count >= EXTENTS_PER_PROCESS)
			continue;
		query.mapping =
			(struct page_extent){ query.start, query.end, mapping->resident_bytes,
					      mapping->huge_bytes, mapping->cow_bytes };
		query.file_backed = mapping->file_backed;
		residency_read(&query, &extents);
		vec_each(extent, &extents)
			vec_push(&process->extents, *extent);
		vec_free(&extents);
	}
	*budget_ns = MAX((int64_t)(query.deadline_ns - now_ns()), 0);
}

static bool is_resized(uint64_t old_bytes, uint64_t new_bytes)
{
	return new_bytes > old_bytes + old_bytes / 4 || new_bytes < old_bytes - old_bytes / 4;
}

void survey_run(struct survey *survey)
{
	uint64_t extents_ns = EXTENTS_MS * NS_PER_MS;

	vec_each(process, &survey->processes) {
		struct proc_status status;
		struct proc_stat stat;

		if (proc_read_stat(process->pid, &stat) ||
		    proc_read_status(process->pid, &status) ||
		    (process->start_ticks && stat.start_ticks != process->start_ticks))
			continue;
		process->thp_disabled = status.thp_disabled;
		if (process->known_resident_bytes &&
		    !is_resized(process->known_resident_bytes, status.resident_bytes))
			continue;
		proc_each_mapping(process->pid, true, keep_mapping, process);
		process->unix_ns = clock_ns(CLOCK_REALTIME);
		read_extents(process, survey->region_bytes, &extents_ns);
	}
}

void survey_clear(struct survey *survey)
{
	vec_each(process, &survey->processes) {
		vec_each(mapping, &process->mappings)
			free((char *)mapping->area.name);
		vec_free(&process->mappings);
		vec_free(&process->extents);
	}
	vec_free(&survey->processes);
}
