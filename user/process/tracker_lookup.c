/* Answers about a tracked process, from /proc or its parent where the announcements fall short. */
#include "process/tracker_internal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "process/java_command.h"
#include "process/procfs.h"
#include "util/clock.h"

/* A process that has run this long is likely to outlast the next drain. */
#define SETTLED_NS (10 * NS_PER_SECOND)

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

static const struct area *find_last_known(struct tracker *tracker, struct process *process,
					  uint64_t address, uint64_t time_ns)
{
	const struct area *area = find_inherited(tracker, process, address, time_ns);

	/* mremap is not announced. */
	if (area || process->inherits || process->unread_ns)
		return area;
	tracker_read_maps(tracker, process);
	return tracker_find_area(tracker, process, address, time_ns);
}

/* Whether announcements were lost since `area` was last seen, and that was long before. */
static bool is_stale(const struct process *process, const struct area *area, uint64_t time_ns,
		     uint64_t gap_ns)
{
	uint64_t seen_ns = area_seen_ns(area);

	/* What was seen of the parent after the fork says nothing of the child. */
	if (process->inherits && process->since_ns < gap_ns &&
	    area != address_space_find(&process->space, area->start, time_ns))
		seen_ns = MIN(seen_ns, process->since_ns);
	return seen_ns < gap_ns && seen_ns + process_reread_ns(process) < MIN(time_ns, now_ns());
}

static bool is_never_unmapped(const struct process *process, const struct area *area)
{
	const char *name = area_name(process, area);

	return strcmp(name, "[heap]") == 0 || strcmp(name, "[stack]") == 0;
}

const struct area *tracker_area(struct tracker *tracker, struct process *process, uint64_t address,
				uint64_t time_ns)
{
	const struct area *area = find_last_known(tracker, process, address, time_ns);

	if (!area || !is_stale(process, area, time_ns, tracker->data_gap_ns) ||
	    is_never_unmapped(process, area))
		return area;
	const struct area *latest = address_space_find(&process->space, address, UINT64_MAX);

	/* It may have been seen again, with other bounds. */
	return latest && latest != area && is_same_file(latest, area) ? area : NULL;
}

/* Such a mapping holds only its file's pages. One further in may be relocated data. */
static bool has_no_anonymous_page(const struct area *area)
{
	return area->inode && ((area->flags & AREA_SHARED) ||
			       (!area->file_offset && !(area->flags & (AREA_WRITE | AREA_EXEC))));
}

uint64_t tracker_moved_place(struct tracker *tracker, struct process *process,
			     const struct area *area, uint64_t address)
{
	const struct area point = { .start = address, .end = address + 1 };
	uint64_t below = 0;

	if (area)
		return has_no_anonymous_page(area) ? area->start + 1 : 0;
	for (int i = 0; process && i < ANCESTOR_LIMIT; i++) {
		if (process->since_ns < tracker->data_gap_ns || process->unread_ns)
			return 0;
		const struct area *nearest = address_space_below(&process->space, &point, address);

		below = MAX(below, nearest ? nearest->end : 0);
		if (!process->inherits)
			return process->whole ? below + 1 : 0;
		process = tracker_find(tracker, process->parent_pid, process->fork_ns);
	}
	return 0;
}

/* /proc has shown other code at `ip` since, and nothing says when that came. */
static bool was_replaced_unseen(const struct tracker *tracker, const struct process *process,
				const struct area *area, uint64_t ip, uint64_t time_ns)
{
	if (area_seen_ns(area) >= MIN(time_ns, tracker->code_gap_ns))
		return false;
	const struct area *latest = address_space_find(&process->space, ip, UINT64_MAX);

	return latest && latest->found && latest->inode != area->inode;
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
	/* The kernel announces an exec before it counts it, so this may still be the old one. */
	if (!sight->facts.is_in_exec)
		process->instance = sight->instance;
	process->exec_id = sight->facts.exec_id;
	process->is_headless = sight->facts.is_headless;
	process->start_ticks = proc_start_ticks(sight->facts.start_ns);
	process->heap_start = sight->facts.heap_start ?: process->heap_start;
	process->founder_pid = sight->facts.founder_pid ?: sight->pid;
	process->founder_start_ticks = proc_start_ticks(sight->facts.founder_start_ns);
	snprintf(process->founder_comm, sizeof(process->founder_comm), "%.15s",
		 sight->facts.founder_comm);
	if (!process->java_service && same_text(process->founder_comm, "java"))
		process->java_service = java_service_name(process->founder_pid);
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
	tracker_learn_cgroup(tracker, process, sight);
}

/* `fd` may be -errno. */
static void set_perf_map(struct tracker *tracker, struct process *process, int fd)
{
	code_file_release(process->jit);
	process->jit = code_file_create(IMAGE_JIT, "[jit]");
	process->jit->id += process->id;
	process->jit->sighting.pid = process->pid;
	process->jit->error = MIN(fd, 0);
	code_file_adopt(process->jit, fd);
	if (tracker->live && process->jit->fd < 0)
		process->jit->perf_maps =
			perf_map_source_create(process->pid, process->parent_pid,
					       process->exec_count ? 0 : process->parent_pid);
}

static struct code_file *jit_code_of(struct tracker *tracker, struct process *process)
{
	const struct code_file *jit = process->jit;
	bool may_look = tracker->live && process_may_run(process);

	if (jit && (!may_look || jit->fd >= 0 || jit->is_closed ||
		    now_ns() < process->perf_map_tried_ns + REREAD_NS))
		return process->jit;
	int fd = may_look ? perf_map_open_own(process->pid) : -ESRCH;

	if (!jit || fd >= 0 || (jit->perf_maps && !perf_map_source_is_current(jit->perf_maps)))
		set_perf_map(tracker, process, fd);
	process->perf_map_tried_ns = now_ns();
	return process->jit;
}

struct code_place tracker_code(struct tracker *tracker, struct process *process, uint64_t ip,
			       uint64_t time_ns)
{
	if (is_kernel_address(ip))
		return (struct code_place){ tracker->kernel, ip };
	const struct area *area = find_last_known(tracker, process, ip, time_ns);

	if (!area || !(area->flags & AREA_EXEC) ||
	    was_replaced_unseen(tracker, process, area, ip, time_ns))
		return (struct code_place){ 0 };
	/* A 32-bit process has another vDSO than ours. */
	if (!area->inode && strcmp(area->name, "[vdso]") == 0)
		return (struct code_place){ ip >> 32 ? tracker->vdso : NULL, ip - area->start };
	if (tracker->live && area->origin <= ORIGIN_PRESUMED)
		tracker_examine_code(tracker, process, area, ip);
	if (area->file && area->file->kind != IMAGE_JIT)
		return (struct code_place){ area->file, area_code_offset(area, ip) };
	return (struct code_place){ jit_code_of(tracker, process), ip };
}

void tracker_each_code_area(struct tracker *tracker, struct process *process, area_visitor *visit,
			    void *context)
{
	for (int i = 0; i < ANCESTOR_LIMIT; i++) {
		tracker_complete(tracker, process);
		/* Else only what was sampled is known of a process with many mappings. */
		if (process->unread_ns)
			tracker_find_code(tracker, process);
		address_space_each_code(&process->space, visit, context);
		if (!process->inherits)
			return;
		process = tracker_use(tracker, process->parent_pid, process->fork_ns);
	}
}

static bool is_of_file(const struct area *area, const struct area *other)
{
	if (area->origin != ORIGIN_COPY || !area->file)
		return is_same_file(area, other);
	const struct file_sighting *seen = &area->file->sighting;

	return seen->inode == other->inode && seen->device == other->device &&
	       strcmp(seen->path, other->name) == 0;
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
	uint64_t elf_start = area && area->file ? area->file->elf_start : 0;

	while (area && is_of_file(area, &data)) {
		uint64_t in_file = area->origin == ORIGIN_COPY ? area_code_offset(area, area->start)
							       : area->file_offset - elf_start;

		if (in_file > offset)
			break;
		offset = in_file;
		*base = area->start - offset;
		area = find_inherited(tracker, process, area->start - 1, time_ns);
	}
	return offset != UINT64_MAX && address >= *base;
}
