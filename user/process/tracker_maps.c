/* Completes a process's mappings from /proc, where the announcements fall short. */
#include "process/tracker_internal.h"

#include <sys/sysmacros.h>

#include "process/maps_query.h"
#include "process/procfs.h"

/* A younger child may be in the middle of its exec, so /proc is no witness for it. */
#define YOUNG_CHILD_NS (100 * NS_PER_MS)
#define LONGEST_REFRESH_NS (30 * NS_PER_SECOND)
#define SMALLEST_HUGETLB_BYTES (2ULL << 20)

enum {
	/* Under a limit, a process with more is asked about one address at a time. */
	MOST_AREAS_READ = 4096,
};

struct maps_reading {
	struct tracker *tracker;
	struct process *process;
	bool needs_smaps;
};

static void take_area(struct tracker *tracker, struct process *process, struct area *area,
		      uint64_t time_ns)
{
	const struct area *held = address_space_find(&process->space, area->start, UINT64_MAX);

	if (held && held->start == area->start && held->end == area->end &&
	    held->inode == area->inode && (area->inode || strcmp(held->name, area->name) == 0) &&
	    !(area->flags & ~held->flags)) {
		address_space_confirm(&process->space, area->start, time_ns);
		return;
	}
	area->since_ns = time_ns;
	tracker_add_area(tracker, process, area);
}

static int open_for_queries(const struct process *process)
{
	/* Its main thread may have exited, and left the memory to the others. */
	bool may_be_headless = process->leader_exit_ns || process->is_headless;

	return maps_query_open(may_be_headless ? proc_live_thread(process->pid) : process->pid);
}

static bool may_be_hugetlb(const struct tracker *tracker, const struct area *area)
{
	return area->inode && !major(area->device) && area->device != tracker->shared_memory &&
	       !((area->start | area->end) % SMALLEST_HUGETLB_BYTES);
}

static void take_mapping(void *context, const struct proc_mapping *mapping)
{
	struct maps_reading *reading = context;
	struct queried_area queried;
	struct area area = mapping->area;

	reading->process->areas_read++;
	if (may_be_hugetlb(reading->tracker, &area)) {
		scoped_fd fd = open_for_queries(reading->process);

		if (maps_query_at(fd, area.start, &queried))
			area.flags |= queried.area.flags & AREA_HUGETLB;
		else
			reading->needs_smaps = true;
	}
	take_area(reading->tracker, reading->process, &area, reading->process->maps_read_ns);
}

static void read_all(struct tracker *tracker, struct process *process)
{
	struct maps_reading reading = { .tracker = tracker, .process = process };
	uint64_t begun = allowance_begin(&tracker->reading);
	size_t most = tracker->asks_singly ? MOST_AREAS_READ : SIZE_MAX;

	process->areas_read = 0;
	proc_first_mappings(process->pid, most, take_mapping, &reading);
	/* Else only smaps tells hugetlb from other files. */
	if (reading.needs_smaps) {
		process->areas_read = 0;
		proc_each_mapping(process->pid, true, take_mapping, &reading);
	}
	process->whole |= process->areas_read > 0;
	process->unread_ns = process->areas_read >= most ? process->maps_read_ns : 0;
	allowance_charge(&tracker->reading, begun);
}

static bool missed_some(const struct process *process, uint64_t gap_ns)
{
	return MAX(process->since_ns, process->maps_read_ns) < gap_ns;
}

bool tracker_read_maps(struct tracker *tracker, struct process *process)
{
	if (!tracker->live || !process_may_run(process))
		return false;
	uint64_t now = now_ns();
	bool can_afford = allowance_left_ns(&tracker->reading) > 0;

	if (process->maps_read_ns && now < process->maps_read_ns + process_reread_ns(process))
		return false;
	if (tracker->asks_singly && (!can_afford || process->areas_read >= MOST_AREAS_READ)) {
		process->unread_ns = process->maps_read_ns = now;
		process->whole = true;
		return false;
	}
	/* Its code must be named, whatever that costs. */
	if (!can_afford && process->whole && !missed_some(process, tracker->code_gap_ns))
		return false;
	process->maps_read_ns = now;
	read_all(tracker, process);
	return true;
}

/* madvise splits mappings with no announcement, mostly in a process's first moments. */
static bool refresh_is_due(struct process *process)
{
	/* This runs for each look-up. */
	uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE), age_ns = now - MIN(now, process->since_ns);
	bool was_set = process->refresh_ns;

	if (now < process->refresh_ns)
		return false;
	process->refresh_ns = now + REREAD_NS + MIN(age_ns, LONGEST_REFRESH_NS);
	return was_set;
}

void tracker_complete(struct tracker *tracker, struct process *process)
{
	tracker_apply_log(tracker, process);
	if (!tracker->live)
		return;
	bool missed = missed_some(process, tracker->data_gap_ns);

	/* A child goes on inheriting, in case it is gone before /proc has told of everything. */
	if (process->inherits ? missed && now_ns() > process->since_ns + YOUNG_CHILD_NS
			      : refresh_is_due(process) || !process->whole || missed)
		tracker_read_maps(tracker, process);
}

const struct area *tracker_find_area(struct tracker *tracker, struct process *process,
				     uint64_t address, uint64_t time_ns)
{
	const struct area *area = address_space_find(&process->space, address, time_ns);

	if (!process->unread_ns || !process_may_run(process) ||
	    (area && area_seen_ns(area) >= process->unread_ns))
		return area;
	scoped_fd fd = open_for_queries(process);
	struct queried_area queried;

	if (!maps_query_at(fd, address, &queried))
		return area;
	take_area(tracker, process, &queried.area, now_ns());
	return address_space_find(&process->space, address, time_ns);
}

void tracker_find_code(struct tracker *tracker, struct process *process)
{
	scoped_fd fd = process_may_run(process) ? open_for_queries(process) : -1;
	struct queried_area queried;
	uint64_t address = 0;

	for (int i = 0; i < MOST_AREAS_READ && maps_query_next_code(fd, address, &queried); i++) {
		take_area(tracker, process, &queried.area, now_ns());
		address = queried.area.end;
	}
}
