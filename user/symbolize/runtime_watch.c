#include "symbolize/runtime_watch.h"

#include <sys/param.h>

#include "process/procfs.h"
#include "util/clock.h"

#define SHORTEST_PAUSE_NS (50 * NS_PER_MS)
#define LONGEST_PAUSE_NS (60 * NS_PER_SECOND)
/* A launcher loads its runtime within this time, and may have no sample that tells us so. */
#define STARTING_NS (2 * NS_PER_SECOND)
#define SWEEP_NS (5 * NS_PER_SECOND)
#define LONGEST_IDLE_NS (600 * NS_PER_SECOND)

struct watched {
	struct object_rule_key key;

	struct runtime_process *process;
	uint64_t tracker_id;
	uint64_t since_ns, first_seen_ns, seen_ns;
	uint64_t next_look_ns;	/* none before this */
	uint64_t binaries_hash; /* at the last look */
	bool is_planned;
};

void runtime_watch_init(struct runtime_watch *watch, struct runtime_client *client,
			struct tracker *tracker, uint64_t least_age_ns)
{
	*watch = (struct runtime_watch){ client, tracker, least_age_ns,
					 TABLE(struct watched, process), .due_ns = UINT64_MAX };
}

void runtime_watch_deinit(struct runtime_watch *watch)
{
	table_each(struct watched, watched, &watch->processes)
		runtime_process_release(watched->process);
	table_clear(&watch->processes);
}

static void plan_look(struct runtime_watch *watch, struct watched *watched)
{
	watched->is_planned = true;
	watch->due_ns = MIN(watch->due_ns, watched->next_look_ns);
}

struct runtime_process *runtime_watch_notice(struct runtime_watch *watch,
					     const struct process *process)
{
	struct object_rule_key key = { process->pid, process->instance };
	bool is_new;

	/* A kernel thread has no heap. */
	if (!process->instance || !process->heap_start)
		return NULL;
	struct watched *watched = table_put(&watch->processes, &key, &is_new);

	if (is_new) {
		watched->process = mem_new(struct runtime_process, process->id, process->heap_start,
					   key, .references = 1, .lock = PTHREAD_MUTEX_INITIALIZER);
		memcpy(watched->process->comm, process->comm, sizeof(process->comm));
		watched->first_seen_ns = now_ns();
		watched->since_ns =
			process->since_ns
				?: watched->first_seen_ns - MIN(watched->first_seen_ns,
								proc_age_ns(process->start_ticks));
		watched->next_look_ns = watched->since_ns + watch->least_age_ns;
	}
	watched->process->heap_start = process->heap_start;
	watched->tracker_id = process->id;
	watched->seen_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
	if (is_new || watched->seen_ns >= watched->next_look_ns)
		plan_look(watch, watched);
	return watched->process;
}

/* Only the symbols tell, but reading those of every library would be dear. */
static bool may_hold_runtime(const char *path)
{
	static const char *const libraries[] = { "libjvm", "libnode", "libpython", "libstdc++",
						 "libc++" };
	const char *name = basename(path);

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (starts_with(name, libraries[i]))
			return true;
	return !strstr(name, ".so") && !strstr(name, ".node");
}

static void add_binary(void *context, const struct area *area)
{
	struct runtime_binaries *binaries = context;

	if (area->file->kind != IMAGE_FILE || area->file->elf_start ||
	    binaries->count == RUNTIME_BINARIES || !may_hold_runtime(area->file->path))
		return;
	struct runtime_binary binary = { area->file, area->start,
					 area_code_offset(area, area->start) };

	for (size_t i = 0; i < binaries->count; i++) {
		struct runtime_binary *known = &binaries->items[i];

		if (known->file->id != area->file->id)
			continue;
		/* V8 maps a part of its code a second time, far from its data. */
		if (binary.offset < known->offset)
			*known = (struct runtime_binary){ known->file, binary.address,
							  binary.offset };
		return;
	}
	code_file_hold(binary.file);
	binaries->items[binaries->count++] = binary;
}

static void look(struct runtime_watch *watch, struct watched *watched, uint64_t now)
{
	struct process *process =
		tracker_running(watch->tracker, watched->key.pid, watched->tracker_id);
	enum runtime_state state = watched->process->state;
	struct runtime_binaries binaries = { 0 };
	uint64_t age_ns = now - watched->since_ns, hash = 0;
	uint64_t pause_ns = MIN(age_ns / 4, now - watched->first_seen_ns + NS_PER_SECOND);

	watched->is_planned = false;
	watched->next_look_ns = now + MIN(MAX(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
	if (!process || state == RUNTIME_REFUSED)
		return;
	tracker_each_code_area(watch->tracker, process, add_binary, &binaries);
	for (size_t i = 0; i < binaries.count; i++)
		hash += binaries.items[i].file->id ^ binaries.items[i].address;
	if (hash != watched->binaries_hash || state == RUNTIME_STARTING)
		runtime_client_examine(watch->client, watched->process, &binaries);
	runtime_binaries_clear(&binaries);
	watched->binaries_hash = hash;
	watched->is_planned = age_ns < STARTING_NS;
}

static bool is_over(void *record, void *context)
{
	struct runtime_watch *watch = context;
	struct watched *watched = record;
	uint64_t idle_ns = watch->swept_ns - watched->seen_ns;

	/* A service that is seldom sampled keeps its rule, though the tracker forgets it. */
	if (idle_ns < SWEEP_NS || (watched->process->state != RUNTIME_ABSENT &&
				   idle_ns < LONGEST_IDLE_NS && proc_exists(watched->key.pid)))
		return false;
	runtime_client_forget(watch->client, watched->process);
	runtime_process_release(watched->process);
	return true;
}

void runtime_watch_service(struct runtime_watch *watch)
{
	uint64_t now = now_ns();

	if (now > watch->swept_ns + SWEEP_NS) {
		watch->swept_ns = now;
		table_remove_if(&watch->processes, is_over, watch);
	}
	if (now < watch->due_ns)
		return;
	watch->due_ns = UINT64_MAX;
	table_each(struct watched, watched, &watch->processes) {
		if (watched->is_planned && now >= watched->next_look_ns)
			look(watch, watched, now);
		if (watched->is_planned)
			plan_look(watch, watched);
	}
}
