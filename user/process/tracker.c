#include "process/tracker_internal.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "process/maps_query.h"
#include "process/procfs.h"
#include "process/survey.h"

/* The mappings of a process with no samples for this long are dropped, and read again on need. */
#define IDLE_NS (20 * NS_PER_SECOND)

enum {
	/* munmap is not announced, so a process gathers dead areas. This many more are let be. */
	SPARE_AREAS = 4096,
	KNOWN_CGROUP_LIMIT = 4096,
	/* Beyond these, /proc will tell of a process if it is ever sampled. */
	LOG_BYTES = 128 << 10,
	ALL_LOGS_BYTES = 8 << 20,
	SPARE_ENDINGS = 128,
	/* An exit may be lost unnoticed, so we look for each process at every so many prunings. */
	PRUNINGS_PER_ROLL_CALL = 64,
	READING_MS_PER_MINUTE = 30,
	READING_SAVED_MS = 30,
};

struct tracker *tracker_create(bool live)
{
	struct tracker *tracker = mem_alloc(1, sizeof(*tracker));
	struct stat memfd;

	tracker->live = live;
	tracker->pids = TABLE(struct pid_entry, latest);
	tracker->cgroups = TABLE(struct known_cgroup, path);
	tracker->memberships = TABLE(struct known_membership, path);
	file_cache_init(&tracker->files);
	tracker->kernel = code_file_create(IMAGE_KERNEL, "[kernel]");
	tracker->vdso = code_file_create(IMAGE_VDSO, "[vdso]");
	if (live)
		code_file_adopt(tracker->vdso, open_vdso());
	if (live && !fstat(tracker->vdso->fd, &memfd))
		tracker->shared_memory = memfd.st_dev;
	return tracker;
}

void tracker_limit(struct tracker *tracker, unsigned int scale)
{
	tracker->reading = allowance_of((uint64_t)scale * READING_MS_PER_MINUTE,
					(uint64_t)scale * READING_SAVED_MS);
	tracker->asks_singly = maps_query_works();
	tracker->surveys = survey_history_create(scale);
}

struct survey_history *tracker_survey_history(const struct tracker *tracker)
{
	return tracker->surveys;
}

void tracker_on_forgetting(struct tracker *tracker, process_visitor *forgot, void *context)
{
	tracker->forgot = forgot;
	tracker->forgot_context = context;
}

static void clear_log(struct tracker *tracker, struct process *process)
{
	tracker->logged_bytes -= process->log.capacity;
	area_log_clear(&process->log);
}

/* From now on, only /proc can complete its mappings. */
static void stop_following(const struct tracker *tracker, struct process *process)
{
	if (tracker->forgot && process->instance && (process->whole || process->inherits))
		tracker->forgot(tracker->forgot_context, process);
	process->whole = process->inherits = false;
	process->maps_read_ns = 0;
}

static void forget_mappings(struct tracker *tracker, struct process *process)
{
	clear_log(tracker, process);
	address_space_deinit(&process->space);
	stop_following(tracker, process);
}

/* Frees a process and all earlier ones. */
static void destroy_processes(struct tracker *tracker, struct process **link)
{
	while (*link) {
		struct process *process = *link;

		*link = process->earlier;
		tracker->last_mapper = NULL;
		clear_log(tracker, process);
		address_space_deinit(&process->space);
		code_file_release(process->jit);
		free(process->cgroup);
		free(process->java_service);
		free(process);
	}
}

static void forget_cgroups(struct tracker *tracker)
{
	table_each(struct known_cgroup, cgroup, &tracker->cgroups)
		free(cgroup->path);
	table_clear(&tracker->cgroups);
}

static void forget_memberships(struct tracker *tracker)
{
	table_each(struct known_membership, membership, &tracker->memberships)
		free(membership->path);
	table_clear(&tracker->memberships);
}

void tracker_destroy(struct tracker *tracker)
{
	if (!tracker)
		return;
	table_each(struct pid_entry, entry, &tracker->pids)
		destroy_processes(tracker, &entry->latest);
	table_clear(&tracker->pids);
	vec_free(&tracker->endings);
	survey_history_destroy(tracker->surveys);
	forget_cgroups(tracker);
	forget_memberships(tracker);
	file_cache_deinit(&tracker->files);
	code_file_release(tracker->kernel);
	code_file_release(tracker->vdso);
	free(tracker);
}

struct process *tracker_find(const struct tracker *tracker, uint32_t pid, uint64_t time_ns)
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

void tracker_identify(struct process *process)
{
	struct proc_stat stat;

	process->identified = true;
	if (!process_may_run(process) || proc_read_stat(process->pid, &stat))
		return;
	process->start_ticks = stat.start_ticks;
	process->heap_start = stat.heap_start;
	if (!process->comm[0])
		memcpy(process->comm, stat.comm, sizeof(process->comm));
}

struct process *tracker_use(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	struct process *process = find_or_add(tracker, pid, time_ns);

	process->used_ns = MAX(process->used_ns, time_ns);
	return process;
}

struct process *tracker_process(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	struct process *process = tracker_use(tracker, pid, time_ns);

	if (tracker->live && !process->identified)
		tracker_identify(process);
	return process;
}

/* The main thread may exit and leave the others at work. */
static bool has_threads(const struct process *process)
{
	return !process->leader_exit_ns || (!process->is_single && proc_is_running(process->pid));
}

struct process *tracker_running(struct tracker *tracker, uint32_t pid, uint64_t id)
{
	struct process *process = tracker->live ? tracker_find(tracker, pid, UINT64_MAX) : NULL;

	return process && process->id == id && has_threads(process) ? process : NULL;
}

bool tracker_has_ended(struct tracker *tracker, uint32_t pid, uint64_t id)
{
	return tracker->live && !tracker_running(tracker, pid, id);
}

void tracker_fork(struct tracker *tracker, uint32_t pid, uint32_t parent_pid, uint64_t time_ns)
{
	struct process *parent = tracker_find(tracker, parent_pid, time_ns);

	if (pid == parent_pid) {
		if (parent)
			parent->is_single = false;
		return;
	}
	struct process *child = add_process(tracker, pid, time_ns);

	child->parent_pid = parent_pid;
	child->fork_ns = time_ns;
	child->inherits = child->is_single = true;
	if (parent)
		memcpy(child->comm, parent->comm, sizeof(child->comm));
}

void tracker_fork_and_exit(struct tracker *tracker, uint32_t parent_pid, uint64_t time_ns)
{
	struct process *parent = tracker_find(tracker, parent_pid, time_ns);

	if (parent)
		parent->forks = true;
}

void tracker_comm(struct tracker *tracker, uint32_t pid, const char *comm, bool exec,
		  uint64_t time_ns)
{
	struct process *before = find_or_add(tracker, pid, time_ns), *process = before;

	if (exec) {
		process = add_process(tracker, pid, time_ns);
		process->whole = process->is_single = true;
		process->exec_count = before->exec_count + 1;
		process->start_ticks = before->start_ticks;
		process->parent_pid = before->parent_pid;
		process->fork_ns = before->fork_ns;
	}
	strncpy(process->comm, comm, sizeof(process->comm) - 1);
}

static void note_fork_without_exec(struct tracker *tracker, const struct process *child)
{
	struct process *parent = tracker_find(tracker, child->parent_pid, child->fork_ns);

	if (parent && child->inherits)
		parent->forks = true;
}

void tracker_exit(struct tracker *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	if (pid != tid)
		return;
	struct process *process = tracker->live ? find_or_add(tracker, pid, time_ns)
						: tracker_find(tracker, pid, time_ns);

	if (!process)
		return;
	process->leader_exit_ns = time_ns;
	note_fork_without_exec(tracker, process);
	if (tracker->live && process->is_single && !process->used_ns)
		vec_push(&tracker->endings, { pid, time_ns });
}

static void drop_if_unused(struct tracker *tracker, const struct ending *ending)
{
	uint64_t pid = ending->pid;
	struct pid_entry *entry = table_find(&tracker->pids, &pid);

	if (!entry || entry->latest->leader_exit_ns != ending->time_ns)
		return;
	for (const struct process *process = entry->latest; process; process = process->earlier)
		if (process->used_ns)
			return;
	destroy_processes(tracker, &entry->latest);
	table_remove(&tracker->pids, &pid);
}

void tracker_shed(struct tracker *tracker, uint64_t before_ns)
{
	struct ending *endings = tracker->endings.items;
	size_t count = tracker->endings.count, dropped = 0;

	while (count - dropped > SPARE_ENDINGS && endings[dropped].time_ns < before_ns)
		drop_if_unused(tracker, &endings[dropped++]);
	tracker->endings.count -= dropped;
	if (dropped)
		memmove(endings, endings + dropped, (count - dropped) * sizeof(*endings));
}

static struct file_sighting sighting_of(const struct tracker *tracker,
					const struct process *process, const struct area *area)
{
	struct file_sighting sighting = { .pid = process->pid,
					  .generation = area->generation,
					  .has_exited =
						  process->leader_exit_ns && process->is_single,
					  .time_ns = area->since_ns,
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

struct code_file *tracker_open_file(struct tracker *tracker, const struct process *process,
				    const struct area *area)
{
	struct file_sighting sighting = sighting_of(tracker, process, area);

	return file_cache_open(&tracker->files, &sighting);
}

/* A program is never unloaded, so what takes the place of its text is most likely a copy. */
static void presume_copy(const struct process *process, struct area *area)
{
	const struct area *old = address_space_find(&process->space, area->start, UINT64_MAX);

	if (!old || !old->file || old->file->id != process->program_id || area->end > old->end)
		return;
	area->file = old->file;
	area->code_shift = (int64_t)(area_code_offset(old, area->start) - area->file_offset);
	area->origin = ORIGIN_PRESUMED;
}

void tracker_add_area(struct tracker *tracker, struct process *process, const struct area *area)
{
	bool opens = tracker->live && (area->flags & AREA_EXEC) && area->inode;
	scoped_code_file *opened = opens ? tracker_open_file(tracker, process, area) : NULL;
	struct area added = *area;

	added.file = opened ?: area->file;
	if (added.file && !process->program_id && !process->inherits)
		process->program_id = added.file->id;
	if (!area->inode && process->program_id)
		presume_copy(process, &added);
	/* The area that holds the file may be the one to go. */
	scoped_code_file *held = code_file_hold(added.file);

	address_space_map(&process->space, &added);
}

void tracker_apply_log(struct tracker *tracker, struct process *process)
{
	struct area area;

	process->is_wanted = true;
	if (!process->log.used)
		return;
	for (uint32_t position = 0; area_log_next(&process->log, &position, &area);)
		tracker_add_area(tracker, process, &area);
	clear_log(tracker, process);
}

static void log_area(struct tracker *tracker, struct process *process, const struct area *area)
{
	tracker->logged_bytes -= process->log.capacity;
	area_log_add(&process->log, area);
	tracker->logged_bytes += process->log.capacity;
	if (process->log.used > LOG_BYTES || tracker->logged_bytes > ALL_LOGS_BYTES)
		forget_mappings(tracker, process);
}

bool tracker_map(struct tracker *tracker, uint32_t pid, const struct area *area)
{
	struct process *process = tracker->last_mapper;

	if (!process || process->pid != pid || process->since_ns > area->since_ns ||
	    !process_runs(process))
		process = tracker->live ? tracker_find(tracker, pid, area->since_ns)
					: find_or_add(tracker, pid, area->since_ns);
	tracker->last_mapper = process;
	/* /proc will tell of these, if they are ever sampled. */
	if (tracker->live && !(process && (process->whole || process->inherits)))
		return false;
	if (tracker->live && !process->is_wanted)
		log_area(tracker, process, area);
	else
		tracker_add_area(tracker, process, area);
	return true;
}

void tracker_distrust(struct tracker *tracker)
{
	tracker->distrusted = true;
	table_each(struct pid_entry, entry, &tracker->pids) {
		stop_following(tracker, entry->latest);
		entry->latest->doubted = true;
		entry->latest->is_single &= entry->latest->leader_exit_ns != 0;
	}
}

void tracker_distrust_data(struct tracker *tracker, uint64_t until_ns)
{
	tracker->data_gap_ns = MAX(tracker->data_gap_ns, until_ns);
}

void tracker_distrust_code(struct tracker *tracker, uint64_t until_ns)
{
	tracker->code_gap_ns = MAX(tracker->code_gap_ns, until_ns);
	tracker_distrust_data(tracker, until_ns);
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
	if (process->leader_exit_ns)
		return !has_threads(process);
	/* With no announced start, it may have exited before we listened. */
	bool is_suspect = pruning->tracker->distrusted ||
			  (!process->since_ns && !process->start_ticks) ||
			  pruning->tracker->prunings % PRUNINGS_PER_ROLL_CALL == 0;

	return is_suspect && !proc_exists(process->pid);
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
	    process->space.count > 2 * process->areas_read + SPARE_AREAS)
		forget_mappings(pruning->tracker, process);
}

static bool prune_pid(void *record, void *context)
{
	struct pid_entry *entry = record;
	const struct pruning *pruning = context;
	struct process **link = &entry->latest;

	for (; *link && !is_over(*link, pruning); link = &(*link)->earlier)
		trim(*link, pruning);
	destroy_processes(pruning->tracker, link);
	return !entry->latest;
}

void tracker_prune(struct tracker *tracker, uint64_t before_ns)
{
	tracker->prunings++;
	table_remove_if(&tracker->pids, prune_pid, &(struct pruning){ tracker, before_ns });
	tracker->distrusted = false;
	file_cache_prune(&tracker->files);
	forget_memberships(tracker);
	if (tracker->cgroups.count > KNOWN_CGROUP_LIMIT)
		forget_cgroups(tracker);
}
