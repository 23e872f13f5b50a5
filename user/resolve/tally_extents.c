/* Which parts of a process's large mappings are resident, huge and copy-on-write. */
#include "resolve/tally_internal.h"

#include <fcntl.h>
#include <sys/param.h>

#include "process/procfs.h"
#include "process/residency.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	EXTENTS_PER_MAPPING = 512,
	EXTENTS_PER_PROCESS = 4096,
};

static bool is_of_process(void *record, void *context)
{
	return ((const struct profile_extent *)record)->process == *(const uint32_t *)context;
}

static void add_extents(struct profile *profile, uint32_t process, const page_extent_list *extents,
			uint64_t unix_ns)
{
	vec_each(extent, extents)
		table_intern(&profile->extents,
			     &(struct profile_extent){ extent->start, process, .end = extent->end,
						       extent->resident_bytes, extent->huge_bytes,
						       unix_ns, extent->cow_bytes, true });
}

void tally_measure_extents(struct tally *tally, struct raw_process *process, uint32_t pid,
			   uint64_t *budget_ns)
{
	scoped_free char *path = str_format("/proc/%u/pagemap", proc_live_thread(pid));
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	struct residency_query query = { fd, .region_bytes = tally_run(tally)->pmd_page_bytes,
					 now_ns() + *budget_ns, EXTENTS_PER_MAPPING };
	uint64_t unix_ns = clock_ns(CLOCK_REALTIME);
	size_t count = 0;

	table_remove_if(&tally->profile->extents, is_of_process, &process->id);
	vec_each(mapping, &process->measured) {
		page_extent_list extents = { 0 };

		if (mapping->end - mapping->start < query.region_bytes ||
		    !mapping->resident_bytes || count >= EXTENTS_PER_PROCESS)
			continue;
		query.mapping =
			(struct page_extent){ mapping->start, mapping->end, mapping->resident_bytes,
					      mapping->huge_bytes, mapping->cow_bytes };
		query.file_backed = mapping->flags & MAPPING_FILE_BACKED;
		query.start = mapping->start;
		query.end = mapping->end;
		residency_read(&query, &extents);
		add_extents(tally->profile, process->id, &extents, unix_ns);
		count += extents.count;
		vec_free(&extents);
	}
	*budget_ns = MAX((int64_t)(query.deadline_ns - now_ns()), 0);
}
