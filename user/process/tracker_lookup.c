/* Answers about a tracked process, from /proc or its parent where the announcements fall short. */
#include "process/tracker_internal.h"

#include <stdio.h>
#include <string.h>

#include "process/cgroup.h"
#include "process/procfs.h"
#include "util/clock.h"

/* A process that has run this long is likely to outlast the next drain. */
#define SETTLED_NS (10 * NS_PER_SECOND)

enum {
	ANCESTOR_LIMIT = 16,
};

/* Overlayfs and btrfs give one device and inode to several files. */
static bool is_same_file(const struct area *a, const struct area *b)
{
	return a->inode == b->inode && a->device == b->device && strcmp(a->name, b->name) == 0;
}

static const struct area *find_inherited(struct tracker *tracker, struct process *process,
					 uint64_t address, uint64_t time_ns)
{
	for (int i = 0; i < ANCESTOR_LIMIT; i++) {
		tracker_complete(tracker, process);
		const struct area *area = tracker_find_area(tracker, process, address, time_ns);

		if (area || !process->inherits)
			return area;
		time_ns = process->fork_ns;
		process = tracker_use(tracker, process->parent_pid, time_ns);
	}
	return NULL;
}

const struct area *tracker_area(struct tracker *tracker, struct process *process, uint64_t address,
				uint64_t time_ns)
{
	const struct area *area = find_inherited(tracker, process, address, time_ns);

	/* mremap is not announced. */
	if (area || process->inherits || process->unread_ns)
		return area;
	tracker_read_maps(tracker, process);
	return tracker_find_area(tracker, process, address, time_ns);
}

static bool is_renamed(const struct process *process, const struct first_sight *sight)
{
	return strncmp(process->comm, sight->comm, sizeof(process->comm) - 1) != 0;
}

/* The exec of a setuid program ends the events that follow a thread, as an exit does. */
static bool outlived_exit(const struct process *process, const struct first_sight *sight)
{
	struct proc_stat stat;

	if (!process->leader_exit_ns || process->leader_exit_ns > sight->time_ns)
		return false;
	return (process->comm[0] && is_renamed(process, sight)) ||
	       (!proc_read_stat(process->pid, &stat) && !stat.is_exiting);
}

bool tracker_saw_start(const struct tracker *tracker, const struct first_sight *sight,
		       bool began_before_us)
{
	const struct process *process = tracker_find(tracker, sight->pid, sight->time_ns);

	if (process && outlived_exit(process, sight))
		return false;
	return began_before_us || (process && process->since_ns);
}

static bool exec_was_missed(const struct process *process, const struct first_sight *sight)
{
	if (process->instance)
		return process->instance != sight->instance;
	return process->doubted && (is_renamed(process, sight) || outlived_exit(process, sight));
}

static void learn_cgroup(struct tracker *tracker, struct process *process,
			 const struct first_sight *sight)
{
	const struct known_membership *known =
		table_find(&tracker->memberships, &sight->facts.cgroups);

	if (process->cgroup) {
		tracker_cgroup(tracker, process, sight->cgroup_id);
	} else if (known) {
		process->cgroup = str_copy(known->path);
		process->cgroup_id = sight->cgroup_id;
	} else if (tracker_cgroup(tracker, process, sight->cgroup_id) && !process->leader_exit_ns) {
		table_intern(&tracker->memberships,
			     &(struct known_membership){ sight->facts.cgroups,
							 str_copy(process->cgroup) });
	}
}

/* Keeps those whose mappings it shares, and has their files opened too. */
static void complete_with_parents(struct tracker *tracker, struct process *process)
{
	for (int i = 0; process->inherits && i < ANCESTOR_LIMIT; i++) {
		/* A parent that was never sampled is not kept long after its exit. */
		if (!tracker_find(tracker, process->parent_pid, process->fork_ns) &&
		    !proc_exists(process->parent_pid)) {
			process->inherits = false;
			break;
		}
		tracker_complete(tracker, process);
		process = tracker_use(tracker, process->parent_pid, process->fork_ns);
	}
	tracker_complete(tracker, process);
}

void tracker_meet(struct tracker *tracker, const struct first_sight *sight)
{
	struct process *process = tracker_use(tracker, sight->pid, sight->time_ns);

	if (process_runs(process) && exec_was_missed(process, sight)) {
		tracker_comm(tracker, sight->pid, "", true, sight->time_ns);
		process = tracker_use(tracker, sight->pid, sight->time_ns);
		process->whole = process->is_single = false;
	}
	process->instance = sight->instance;
	process->is_headless = sight->facts.is_headless;
	process->start_ticks = proc_start_ticks(sight->facts.start_ns);
	process->heap_start = sight->facts.heap_start ?: process->heap_start;
	if (!process->comm[0])
		snprintf(process->comm, sizeof(process->comm), "%.15s", sight->comm);
	if (!process->heap_start && !process->identified)
		tracker_identify(process);
	process->identified = true;
	bool knew_code = process->whole;

	complete_with_parents(tracker, process);
	if (process->unread_ns && !knew_code &&
	    clock_ns(CLOCK_BOOTTIME) < sight->facts.start_ns + SETTLED_NS)
		tracker_find_code(tracker, process);
	learn_cgroup(tracker, process, sight);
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
		ancestor = tracker_use(tracker, ancestor->parent_pid, ancestor->fork_ns);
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
	    process_may_run(process) && now_ns() > process->perf_map_tried_ns + REREAD_NS) {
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
	if (!area->inode && strcmp(area->name, "[vdso]") == 0)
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
