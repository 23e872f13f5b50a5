/* Answers about a tracked process, from /proc or its parent where the announcements fall short. */
#include "process/tracker_internal.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "process/cgroup.h"
#include "process/procfs.h"
#include "util/clock.h"

/* /proc is asked again no sooner than this, plus time in proportion to the size of the answer. */
#define REREAD_NS (500 * NS_PER_MS)
#define REREAD_NS_PER_AREA 100000ULL
#define LONGEST_REFRESH_NS (30 * NS_PER_SECOND)
#define SMALLEST_HUGETLB_BYTES (2ULL << 20)

enum {
	ANCESTOR_LIMIT = 16,
};

struct maps_reading {
	struct tracker *tracker;
	struct process *process;
	bool may_have_hugetlb;
};

/* Overlayfs and btrfs give one device and inode to several files. */
static bool is_same_file(const struct area *a, const struct area *b)
{
	return a->inode == b->inode && a->device == b->device && strcmp(a->name, b->name) == 0;
}

static void take_mapping(void *context, const struct proc_mapping *mapping)
{
	struct maps_reading *reading = context;
	struct process *process = reading->process;
	struct area area = mapping->area;
	const struct area *held = address_space_find(&process->space, area.start, UINT64_MAX);

	process->areas_read++;
	if (area.inode && !major(area.device) &&
	    !((area.start | area.end) % SMALLEST_HUGETLB_BYTES))
		reading->may_have_hugetlb = true;
	if (held && held->start == area.start && held->end == area.end &&
	    held->inode == area.inode && (area.inode || strcmp(held->name, area.name) == 0) &&
	    !(area.flags & ~held->flags))
		return;
	area.since_ns = process->maps_read_ns;
	tracker_add_area(reading->tracker, process, &area);
}

static bool read_maps(struct tracker *tracker, struct process *process)
{
	struct maps_reading reading = { .tracker = tracker, .process = process };

	if (!tracker->live || !process_runs(process))
		return false;
	uint64_t now = now_ns();

	if (process->maps_read_ns &&
	    now < process->maps_read_ns + REREAD_NS + process->areas_read * REREAD_NS_PER_AREA)
		return false;
	process->maps_read_ns = now;
	process->areas_read = 0;
	proc_each_mapping(process->pid, false, take_mapping, &reading);
	/* Only smaps tells hugetlb from other shared memory. */
	if (reading.may_have_hugetlb) {
		process->areas_read = 0;
		proc_each_mapping(process->pid, true, take_mapping, &reading);
	}
	process->whole |= process->areas_read > 0;
	return true;
}

/* madvise splits mappings with no announcement, mostly in a process's first moments. */
static bool refresh_is_due(struct process *process)
{
	uint64_t now = now_ns(), age_ns = now - process->since_ns;
	bool was_set = process->refresh_ns;

	if (now < process->refresh_ns)
		return false;
	process->refresh_ns =
		now + REREAD_NS + (age_ns < LONGEST_REFRESH_NS ? age_ns : LONGEST_REFRESH_NS);
	return was_set;
}

/* A young child may be in the middle of its exec, so /proc is no witness for it. */
static void complete(struct tracker *tracker, struct process *process)
{
	if (tracker->live && !process->inherits && (refresh_is_due(process) || !process->whole))
		read_maps(tracker, process);
}

static const struct area *find_inherited(struct tracker *tracker, struct process *process,
					 uint64_t address, uint64_t time_ns)
{
	for (int i = 0; i < ANCESTOR_LIMIT; i++) {
		complete(tracker, process);
		const struct area *area = address_space_find(&process->space, address, time_ns);

		if (area || !process->inherits)
			return area;
		time_ns = process->fork_ns;
		process = tracker_process(tracker, process->parent_pid, time_ns);
	}
	return NULL;
}

const struct area *tracker_area(struct tracker *tracker, struct process *process, uint64_t address,
				uint64_t time_ns)
{
	const struct area *area = find_inherited(tracker, process, address, time_ns);

	/* mremap is not announced. */
	if (!area && !process->inherits && read_maps(tracker, process))
		area = address_space_find(&process->space, address, time_ns);
	return area;
}

static bool exec_was_missed(const struct process *process, const struct first_sight *sight)
{
	if (process->instance)
		return process->instance != sight->instance;
	return process->doubted &&
	       strncmp(process->comm, sight->comm, sizeof(process->comm) - 1) != 0;
}

void tracker_meet(struct tracker *tracker, const struct first_sight *sight)
{
	struct process *process = tracker_process(tracker, sight->pid, sight->time_ns);

	if (process_runs(process) && exec_was_missed(process, sight)) {
		tracker_comm(tracker, sight->pid, "", true, sight->time_ns);
		process = tracker_process(tracker, sight->pid, sight->time_ns);
		process->whole = false;
	}
	process->instance = sight->instance;
	if (!process->comm[0])
		snprintf(process->comm, sizeof(process->comm), "%.15s", sight->comm);
	complete(tracker, process);
	tracker_cgroup(tracker, process, sight->cgroup_id);
}

/* /proc tells where a process is now, so its word is kept only for an id that we can confirm. */
static char *read_cgroup(struct tracker *tracker, const struct process *process, uint64_t cgroup_id)
{
	struct known_cgroup *known = table_find(&tracker->cgroups, &cgroup_id);
	struct cgroup_identity identity;
	bool is_v2 = false;

	if (known && known->confirmed)
		return str_copy(known->path);
	/* Under v1, an exiting process shows as a member of the root. */
	char *path = process->leader_exit_ns ? NULL : cgroup_of_process(process->pid, &is_v2);

	if (path && is_v2 && !(known && strcmp(known->path, path) == 0)) {
		known = table_put(&tracker->cgroups, &cgroup_id, NULL);
		free(known->path);
		known->path = str_copy(path);
		known->confirmed = !cgroup_find(path, &identity) && identity.id == cgroup_id;
	}
	return path || !known ? path : str_copy(known->path);
}

const char *tracker_cgroup(struct tracker *tracker, struct process *process, uint64_t cgroup_id)
{
	if (!tracker->live || (process->cgroup && process->cgroup_id == cgroup_id))
		return process->cgroup;
	const struct process *ancestor = process;
	char *path = read_cgroup(tracker, process, cgroup_id);

	/* It is gone, and most likely never left the cgroup that it was born in. */
	for (int i = 0; !path && ancestor->parent_pid && i < ANCESTOR_LIMIT; i++) {
		ancestor = tracker_process(tracker, ancestor->parent_pid, ancestor->fork_ns);
		if (ancestor->cgroup && ancestor->cgroup_id != cgroup_id)
			break;
		path = ancestor->cgroup ? str_copy(ancestor->cgroup)
					: read_cgroup(tracker, ancestor, cgroup_id);
	}
	free(process->cgroup);
	process->cgroup = path;
	process->cgroup_id = cgroup_id;
	return path;
}

static void set_perf_map(struct process *process, int fd)
{
	code_file_release(process->jit);
	process->jit = code_file_create(IMAGE_JIT, "[jit]");
	process->jit->id += process->id;
	process->jit->sighting.pid = process->pid;
	code_file_adopt(process->jit, fd);
}

static struct code_file *jit_code_of(struct tracker *tracker, struct process *process)
{
	if (!process->jit)
		set_perf_map(process, -1);
	if (tracker->live && process->jit->fd < 0 && !process->jit->is_closed &&
	    process_runs(process) && now_ns() > process->perf_map_tried_ns + REREAD_NS) {
		int fd = open_perf_map(process->pid);

		if (fd >= 0)
			set_perf_map(process, fd);
		process->perf_map_tried_ns = now_ns();
	}
	return process->jit;
}

struct code_place tracker_code(struct tracker *tracker, struct process *process, uint64_t ip,
			       uint64_t time_ns)
{
	if (is_kernel_address(ip))
		return (struct code_place){ tracker->kernel, ip };
	const struct area *area = tracker_area(tracker, process, ip, time_ns);

	if (!area || !(area->flags & AREA_EXEC))
		return (struct code_place){ 0 };
	/* A 32-bit process has another vDSO than ours. */
	if (strcmp(area->name, "[vdso]") == 0)
		return (struct code_place){ ip >> 32 ? tracker->vdso : NULL, ip - area->start };
	if (area->file && area->file->kind != IMAGE_JIT)
		return (struct code_place){ area->file, ip - area->start + area->file_offset };
	return (struct code_place){ jit_code_of(tracker, process), ip };
}

bool tracker_image_base(struct tracker *tracker, struct process *process, uint64_t ip,
			uint64_t address, uint64_t time_ns, uint64_t *base)
{
	const struct area *area = find_inherited(tracker, process, address, time_ns);

	/* The zeroed data is anonymous memory right after the file's. */
	if (area && !area->inode && strcmp(area->name, "[anon]") == 0)
		area = find_inherited(tracker, process, area->start - 1, time_ns);
	if (!area || !area->inode)
		return false;
	scoped_free char *name = str_copy(area->name);
	struct area data = { .device = area->device, .inode = area->inode, .name = name };
	uint64_t offset = UINT64_MAX;

	area = find_inherited(tracker, process, ip, time_ns);
	while (area && is_same_file(area, &data) && area->file_offset <= offset) {
		offset = area->file_offset;
		*base = area->start - offset;
		area = find_inherited(tracker, process, area->start - 1, time_ns);
	}
	return offset != UINT64_MAX && address >= *base;
}
