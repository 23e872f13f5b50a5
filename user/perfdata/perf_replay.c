#include "perfdata/perf_replay.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "arch/arch.h"
#include "process/perf_map_source.h"
#include "source/data_source.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	LOGGED_LINE_ACCESSES = 1 << 19,
	CHANGED_FILES_NAMED = 5,
	SMALLEST_PAGE_BYTES = 4096,
};

struct recorded_file {
	uint64_t inode;
	name_id path, build_id;

	struct code_file *file;
	bool tried, changed;
};

void replay_init(struct replay *replay, const struct perf_header *header, int fd)
{
	struct stat status;
	bool is_file = !fstat(fd, &status) && S_ISREG(status.st_mode);

	*replay = (struct replay){
		.header = header,
		.written_unix_ns =
			is_file ? status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec
				: 0,
		.owner = is_file ? status.st_uid : geteuid(),
		.tracker = tracker_create(false),
		.files = TABLE(struct recorded_file, file),
		.first_ns = UINT64_MAX,
	};
	replay->tally = tally_create(replay->tracker);
	tracker_comm(replay->tracker, 0, "swapper", false, 0);
	schedule_init(&replay->schedule);
	line_log_init(&replay->lines, LOGGED_LINE_ACCESSES);
}

void replay_deinit(struct replay *replay)
{
	tally_destroy(replay->tally);
	tracker_destroy(replay->tracker);
	table_each(struct recorded_file, recorded, &replay->files)
		code_file_release(recorded->file);
	table_clear(&replay->files);
	schedule_deinit(&replay->schedule);
	line_log_deinit(&replay->lines);
}

/* Until a sample needs the file, its `id` is its place in our table, and it is not opened. */
static struct code_file *file_of(struct replay *replay, const struct recorded_mapping *mapping)
{
	struct recorded_file key = {
		.inode = mapping->inode,
		.path = mapping->path,
		.build_id = mapping->build_id,
	};
	struct recorded_file *recorded = table_put(&replay->files, &key, NULL);

	if (!recorded->file) {
		recorded->file = code_file_create(
			IMAGE_FILE, names_text(&replay->header->names, mapping->path));
		recorded->file->id = table_id(&replay->files, recorded);
	}
	return recorded->file;
}

/* With no build id to check, a file must be the very one that was mapped, and no newer. */
static bool is_unchanged(const struct replay *replay, const struct recorded_file *recorded, int fd)
{
	struct stat status;

	if (fstat(fd, &status) || (recorded->inode && status.st_ino != recorded->inode))
		return false;
	return !replay->written_unix_ns ||
	       status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec <=
		       replay->written_unix_ns;
}

static void open_file(struct replay *replay, struct recorded_file *recorded)
{
	const struct perf_header *header = replay->header;
	struct code_file *file = recorded->file;
	scoped_fd fd = file_open_regular(-1, file->path);

	recorded->tried = true;
	file->build_id = str_copy(names_text(&header->names, recorded->build_id)
					  ?: perf_header_build_id(header, file->path));
	if (fd < 0)
		return;
	recorded->changed = !file->build_id && !is_unchanged(replay, recorded, fd);
	if (!recorded->changed)
		code_file_adopt(file, fd_take(&fd));
}

/* Ours stands in for the recorded one, if the build id or else the kernel's release is the same. */
static void open_vdso_of(struct replay *replay, struct code_file *file)
{
	replay->tried_vdso = true;
	file->build_id = str_copy(perf_header_build_id(replay->header, "[vdso]"));
	if (file->build_id || perf_header_is_of_running_release(replay->header))
		code_file_adopt(file, open_vdso());
}

/* A pid means nothing on another machine. With none, the file is not looked for again. */
static void open_perf_map(const struct replay *replay, struct code_file *file)
{
	const char *host = names_text(&replay->header->names, replay->header->host);
	uint32_t pid = file->sighting.pid;
	struct utsname here;

	file->sighting.pid = 0;
	if (host && !uname(&here) && !same_text(host, here.nodename))
		return;
	int fd = perf_map_open_recorded(pid, replay->owner);

	file->error = MIN(fd, 0);
	code_file_adopt(file, fd);
}

static void open_code_at(struct replay *replay, struct process *process, uint64_t ip,
			 uint64_t time_ns)
{
	struct code_file *file = tracker_code(replay->tracker, process, ip, time_ns).file;

	if (file && file->kind == IMAGE_VDSO && !replay->tried_vdso)
		open_vdso_of(replay, file);
	if (file && file->kind == IMAGE_JIT && file->sighting.pid)
		open_perf_map(replay, file);
	if (!file || file->kind != IMAGE_FILE)
		return;
	struct recorded_file *recorded = table_at(&replay->files, file->id);

	if (!recorded->tried)
		open_file(replay, recorded);
}

void replay_warn_of_changed_files(const struct replay *replay)
{
	int named = 0;

	table_each(struct recorded_file, recorded, &replay->files)
		if (recorded->changed && named++ < CHANGED_FILES_NAMED)
			log_warning(
				"%s is not the file that was recorded, so its code has no names. "
				"`perf record --buildid-mmap` lets a copy stand in.",
				recorded->file->path);
}

static void map(struct replay *replay, const struct happening *happening)
{
	const struct recorded_mapping *mapping = &happening->mapping;
	struct area area = {
		.start = mapping->start,
		.end = mapping->end,
		.device = mapping->device,
		.since_ns = happening->time_ns,
		.name = names_text(&replay->header->names, mapping->path),
		.flags = mapping->flags,
	};

	if (area.name && area.name[0] == '/') {
		/* A record with a build id has no inode; the path then tells files apart. */
		area.inode = mapping->inode ?: mapping->path;
		area.file_offset = mapping->file_offset;
		area.file = area.flags & AREA_EXEC ? file_of(replay, mapping) : NULL;
	}
	/* `perf inject` makes up a mapping for each compiled function, at any address. */
	if (!((area.start | area.end) % SMALLEST_PAGE_BYTES))
		replay->page_bounds |= area.start | area.end;
	tracker_map(replay->tracker, happening->thread.pid, &area);
}

static void note_page(struct replay *replay, const struct arch_ops *arch, uint8_t shift)
{
	if (!shift)
		return;
	replay->page_bounds |= 1ULL << shift;
	if (arch && 1ULL << shift == arch->other_huge_bytes)
		tally_widen_regions(replay->tally, arch->other_huge_bytes);
}

uint64_t replay_base_page_bytes(const struct replay *replay, uint64_t usual_bytes)
{
	return replay->page_bounds % usual_bytes ? SMALLEST_PAGE_BYTES : usual_bytes;
}

static void count(struct replay *replay, struct happening *happening)
{
	const struct arch_ops *arch = arch_of(replay->header->arch);
	struct sample *sample = &happening->sample;
	struct count_details details = {
		.memory = data_source_decode(sample->key.data_source),
		.stack = happening->chain ? &happening->chain->stack : NULL,
	};
	struct process *process =
		tracker_process(replay->tracker, happening->thread.pid, happening->time_ns);

	if (happening->chain && arch && arch->frames.link_slot) {
		chain_mend_back_chain(happening->chain);
		sample->key.return_slot = RETURN_SLOT_LINK;
	}
	note_page(replay, arch, sample->key.page_shift);
	note_page(replay, arch, sample->key.code_page_shift);
	sample->key.pid = happening->thread.pid;
	sample->tid = happening->thread.tid;
	sample->time_ns = happening->time_ns;
	open_code_at(replay, process, sample->key.ip, sample->time_ns);
	for (int i = 0; details.stack && i < STACK_DEPTH && details.stack->callers[i]; i++)
		open_code_at(replay, process, details.stack->callers[i], sample->time_ns);
	tally_add_sample(replay->tally, sample, &details);
	tally_run(replay->tally)->taken++;
	line_log_add(&replay->lines, sample);
	if (sample->time_ns < replay->first_ns)
		replay->first_ns = sample->time_ns;
	if (sample->time_ns > replay->last_ns)
		replay->last_ns = sample->time_ns;
}

static void find_thread(struct replay *replay, struct happening *happening)
{
	if (happening->thread.tid)
		happening->thread = schedule_thread(&replay->schedule, happening->thread.tid);
	else
		schedule_running(&replay->schedule, happening->sample.cpu, happening->time_ns,
				 &happening->thread);
}

void replay_happening(void *context, struct happening *happening)
{
	struct replay *replay = context;
	struct thread_id thread = happening->thread;
	uint64_t time_ns = happening->time_ns;

	if (happening->kind == HAPPENED_TRACED_SAMPLE)
		find_thread(replay, happening);
	else if (replay->header->has_spe)
		schedule_add_thread(&replay->schedule, thread);
	switch (happening->kind) {
	case HAPPENED_SAMPLE:
	case HAPPENED_TRACED_SAMPLE:
		count(replay, happening);
		break;
	case HAPPENED_CHAIN:
		break;
	case HAPPENED_MAP:
		map(replay, happening);
		break;
	case HAPPENED_FORK:
		tracker_fork(replay->tracker, thread.pid, happening->parent_pid, time_ns);
		break;
	case HAPPENED_COMM:
	case HAPPENED_EXEC:
		if (thread.pid == thread.tid)
			tracker_comm(replay->tracker, thread.pid, happening->comm,
				     happening->kind == HAPPENED_EXEC, time_ns);
		break;
	case HAPPENED_EXIT:
		tracker_exit(replay->tracker, thread.pid, thread.tid, time_ns);
		break;
	case HAPPENED_TURN:
		schedule_add_turn(&replay->schedule, happening->cpu,
				  (struct cpu_turn){ time_ns, thread });
		break;
	}
}
