#include "process/tracker_internal.h"

#include <stdio.h>
#include <string.h>

#include "process/procfs.h"
#include "util/clock.h"

/* The mappings of a process with no samples for this long are dropped, and read again on need. */
#define IDLE_NS (20 * NS_PER_SECOND)

enum {
	/* munmap is not announced, so a process gathers dead areas. This many more are let be. */
	SPARE_AREAS = 4096,
	KNOWN_CGROUP_LIMIT = 4096,
};

struct tracker *tracker_create(bool live)
{
	struct tracker *tracker = mem_alloc(1, sizeof(*tracker));

	tracker->live = live;
	tracker->pids = TABLE(struct pid_entry, latest);
	tracker->cgroups = TABLE(struct known_cgroup, path);
	file_cache_init(&tracker->files);
	tracker->kernel = code_file_create(IMAGE_KERNEL, "[kernel]");
	tracker->vdso = code_file_create(IMAGE_VDSO, "[vdso]");
	if (live)
		code_file_adopt(tracker->vdso, open_vdso());
	return tracker;
}

void tracker_on_forgetting(struct tracker *tracker, process_visitor *forgot, void *context)
{
	tracker->forgot = forgot;
	tracker->forgot_context = context;
}

/* From now on, only /proc can complete its mappings. */
static void stop_following(const struct tracker *tracker, struct process *process)
{
	if (tracker->forgot && process->instance && (process->whole || process->inherits))
		tracker->forgot(tracker->forgot_context, process);
	process->whole = process->inherits = false;
	process->maps_read_ns = 0;
}

/* Frees a process and all earlier ones. */
static void destroy_processes(struct process **link)
{
	while (*link) {
		struct process *process = *link;

		*link = process->earlier;
		address_space_deinit(&process->space);
		code_file_release(process->jit);
		free(process->cgroup);
		free(process);
	}
}

static void forget_cgroups(struct tracker *tracker)
{
	table_each(struct known_cgroup, cgroup, &tracker->cgroups)
		free(cgroup->path);
	table_clear(&tracker->cgroups);
}

void tracker_destroy(struct tracker *tracker)
{
	if (!tracker)
		return;
	table_each(struct pid_entry, entry, &tracker->pids)
		destroy_processes(&entry->latest);
	table_clear(&tracker->pids);
	forget_cgroups(tracker);
	file_cache_deinit(&tracker->files);
	code_file_release(tracker->kernel);
	code_file_release(tracker->vdso);
	free(tracker);
}

/* NULL if we know of none. */
static struct process *tracker_find(const struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	const struct pid_entry *entry = table_find(&tracker->pids, &(uint64_t){ pid });
	struct process *process = entry ? entry->latest : NULL;

	while (process && process->since_ns > time_ns)
		process = process->earlier;
	return process;
}

static struct process *add_process(struct tracker *tracker, uint32_t pid, uint64_t since_ns)
{
	struct pid_entry *entry = table_put(&tracker->pids, &(uint64_t){ pid }, NULL);
	struct process *process = mem_alloc(1, sizeof(*process)), **link = &entry->latest;

	process->id = ++tracker->last_id;
	process->pid = pid;
	process->since_ns = since_ns;
	process->until_ns = UINT64_MAX;
	for (; *link && (*link)->since_ns > since_ns; link = &(*link)->earlier)
		process->until_ns = (*link)->since_ns;
	process->earlier = *link;
	if (process->earlier)
		process->earlier->until_ns = since_ns;
	*link = process;
	return process;
}

static struct process *find_or_add(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	struct process *process = tracker_find(tracker, pid, time_ns);

	return process ? process : add_process(tracker, pid, 0);
}

static void identify(struct process *process)
{
	struct proc_stat stat;

	process->identified = true;
	if (!process_runs(process) || proc_read_stat(process->pid, &stat))
		return;
	process->start_ticks = stat.start_ticks;
	process->heap_start = stat.heap_start;
	if (!process->comm[0])
		memcpy(process->comm, stat.comm, sizeof(process->comm));
}

struct process *tracker_process(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	struct process *process = find_or_add(tracker, pid, time_ns);

	if (tracker->live && !process->identified)
		identify(process);
	if (time_ns > process->used_ns)
		process->used_ns = time_ns;
	return process;
}

/* The main thread may exit and leave the others at work. */
static bool has_threads(const struct process *process)
{
	return !process->leader_exit_ns || proc_is_running(process->pid);
}

struct process *tracker_running(struct tracker *tracker, uint32_t pid, uint64_t id)
{
	struct process *process = tracker->live ? tracker_find(tracker, pid, UINT64_MAX) : NULL;

	return process && process->id == id && has_threads(process) ? process : NULL;
}

void tracker_fork(struct tracker *tracker, uint32_t pid, uint32_t parent_pid, uint64_t time_ns)
{
	if (pid == parent_pid)
		return;
	const struct process *parent = tracker_find(tracker, parent_pid, time_ns);
	struct process *child = add_process(tracker, pid, time_ns);

	child->parent_pid = parent_pid;
	child->fork_ns = time_ns;
	child->inherits = true;
	if (parent)
		memcpy(child->comm, parent->comm, sizeof(child->comm));
}

void tracker_comm(struct tracker *tracker, uint32_t pid, const char *comm, bool exec,
		  uint64_t time_ns)
{
	struct process *before = find_or_add(tracker, pid, time_ns), *process = before;

	if (exec) {
		process = add_process(tracker, pid, time_ns);
		process->whole = true;
		process->exec_count = before->exec_count + 1;
		process->start_ticks = before->start_ticks;
		process->parent_pid = before->parent_pid;
		process->fork_ns = before->fork_ns;
	}
	snprintf(process->comm, sizeof(process->comm), "%s", comm);
}

static void note_fork_without_exec(struct tracker *tracker, const struct process *child)
{
	struct process *parent = tracker_find(tracker, child->parent_pid, child->fork_ns);

	if (parent && child->inherits)
		parent->forks = true;
}

void tracker_exit(struct tracker *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct process *process = pid == tid ? tracker_find(tracker, pid, time_ns) : NULL;

	if (!process)
		return;
	process->leader_exit_ns = time_ns;
	note_fork_without_exec(tracker, process);
}

static struct file_sighting sighting_of(const struct tracker *tracker,
					const struct process *process, const struct area *area)
{
	struct file_sighting sighting = { .pid = process->pid,
					  .generation = area->generation,
					  .start = area->start,
					  .end = area->end,
					  .device = area->device,
					  .inode = area->inode,
					  .path = area->name };

	for (int i = 0; process && i < SIGHTING_ANCESTORS; i++) {
		sighting.ancestors[i] = process->parent_pid;
		process = tracker_find(tracker, process->parent_pid, process->fork_ns);
	}
	return sighting;
}

void tracker_add_area(struct tracker *tracker, struct process *process, const struct area *area)
{
	struct area opened = *area;

	if (tracker->live && (area->flags & AREA_EXEC) && area->inode) {
		struct file_sighting sighting = sighting_of(tracker, process, area);

		opened.file = file_cache_open(&tracker->files, &sighting);
	}
	address_space_map(&process->space, &opened);
	if (opened.file != area->file)
		code_file_release(opened.file);
}

void tracker_map(struct tracker *tracker, uint32_t pid, const struct area *area)
{
	struct process *process = tracker->live ? tracker_find(tracker, pid, area->since_ns)
						: find_or_add(tracker, pid, area->since_ns);

	/* /proc will tell of the others, if they are ever sampled. */
	if (process && (!tracker->live || process->whole || process->inherits))
		tracker_add_area(tracker, process, area);
}

void tracker_distrust(struct tracker *tracker)
{
	tracker->distrusted = true;
	table_each(struct pid_entry, entry, &tracker->pids) {
		stop_following(tracker, entry->latest);
		entry->latest->doubted = true;
	}
}

struct pruning {
	struct tracker *tracker;
	uint64_t before_ns;
};

static bool is_over(const struct process *process, const struct pruning *pruning)
{
	if (process->until_ns < pruning->before_ns)
		return true;
	if (!pruning->tracker->live || process->used_ns >= pruning->before_ns ||
	    process->since_ns >= pruning->before_ns ||
	    process->leader_exit_ns >= pruning->before_ns)
		return false;
	/* With no announced start, it may have exited before we listened. */
	bool suspect = process->leader_exit_ns || pruning->tracker->distrusted ||
		       (!process->since_ns && !process->start_ticks);

	return suspect && !proc_is_running(process->pid);
}

static void trim(struct process *process, const struct pruning *pruning)
{
	uint64_t active_ns =
		process->used_ns > process->since_ns ? process->used_ns : process->since_ns;

	address_space_forget(&process->space, pruning->before_ns);
	if (!pruning->tracker->live || !process_runs(process) || !has_threads(process))
		return;
	if (process->inherits && process->since_ns < pruning->before_ns) {
		/* The parent's history no longer reaches back to the fork. */
		note_fork_without_exec(pruning->tracker, process);
		stop_following(pruning->tracker, process);
	}
	if (active_ns + IDLE_NS < pruning->before_ns ||
	    process->space.count > 2 * process->areas_read + SPARE_AREAS) {
		address_space_deinit(&process->space);
		stop_following(pruning->tracker, process);
	}
}

static bool prune_pid(void *record, void *context)
{
	struct pid_entry *entry = record;
	struct process **link = &entry->latest;

	for (; *link && !is_over(*link, context); link = &(*link)->earlier)
		trim(*link, context);
	destroy_processes(link);
	return !entry->latest;
}

void tracker_prune(struct tracker *tracker, uint64_t before_ns)
{
	table_remove_if(&tracker->pids, prune_pid, &(struct pruning){ tracker, before_ns });
	tracker->distrusted = false;
	file_cache_prune(&tracker->files);
	if (tracker->cgroups.count > KNOWN_CGROUP_LIMIT)
		forget_cgroups(tracker);
}
