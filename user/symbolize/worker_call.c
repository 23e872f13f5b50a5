#include "symbolize/worker_call.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "debuginfo/perf_map.h"
#include "symbolize/source_file.h"
#include "util/clock.h"
#include "util/scope.h"
#include "util/trouble.h"

/* What one job may ask of us. */
enum {
	MAX_OPENS = 50000,
	MAX_RESULT_BYTES = 128 << 20,
	KERNEL_REACH_BYTES = 128 << 20,
	MAX_WARNINGS = 8,
	MAX_WARNING_BYTES = 1024,
};

struct progress {
	const struct worker_call *call;
	struct worker_link *link;
	struct asker asker;
	size_t opens, result_bytes;
	bool has_debug_file, is_done;
};

static uid_t owner_of(const struct code_file *file)
{
	struct stat status;

	return file->fd >= 0 && !fstat(file->fd, &status) ? status.st_uid : geteuid();
}

uint64_t worker_client_of(const struct code_file *file)
{
	return file->kind == IMAGE_KERNEL ? UINT64_MAX : owner_of(file);
}

bool worker_call_can_run(const struct worker_call *call)
{
	const struct code_file *file = call->file;

	if (file->kind == IMAGE_KERNEL)
		return call->options->read_kernel;
	return file->fd >= 0 || (file->kind != IMAGE_JIT && file->build_id && file->build_id[0]);
}

static char *path_of(int fd)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return str_copy(fd >= 0 && readlink(link, path, sizeof(path) - 1) > 0 ? path : "/");
}

/* What follows the directory `root` in `path`; NULL if that lies elsewhere. */
static const char *below(const char *root, const char *path)
{
	size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);

	return strncmp(path, root, length) == 0 && path[length] == '/' ? path + length : NULL;
}

/* /proc gives the paths of a process in a chroot with the directory of that in front. */
const char *worker_call_path(const struct worker_call *call)
{
	const struct code_file *file = call->file;
	scoped_free char *root = path_of(file->root_fd);

	return file->path ? below(root, file->path) ?: file->path : "";
}

/* A daemon that enters a chroot leaves its binary outside, and its debug files with it. */
static bool is_outside_root(const struct code_file *file)
{
	scoped_free char *root = path_of(file->root_fd);
	scoped_free char *path = path_of(file->fd);
	struct stat named, opened;

	return !below(root, path) && !stat(path, &named) && !fstat(file->fd, &opened) &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

struct asker worker_call_asker(const struct worker_call *call)
{
	const struct code_file *file = call->file;

	return (struct asker){
		.root_fd = file->root_fd < 0 || is_outside_root(file) ? -1 : file->root_fd,
		.owner = owner_of(file),
		.is_kernel = file->kind == IMAGE_KERNEL,
		.may_download = !job_is_quick(call->kind) && file->kind != IMAGE_VDSO,
		.may_list_packages = call->kind == JOB_PACKAGE,
		.deadline_ns = call->deadline_ns,
	};
}

static int send_job(const struct worker_call *call, struct worker_link *link)
{
	size_t key_bytes = call->key_count * sizeof(*call->keys);
	scoped_free struct job *job = mem_alloc(1, sizeof(*job) + key_bytes);

	job->kind = call->kind;
	job->effort = call->effort;
	job->image_kind = call->file->kind;
	job->file_id = call->file_alias ?: call->file->id;
	job->elf_start = call->file->elf_start;
	snprintf(job->path, sizeof(job->path), "%s", worker_call_path(call));
	snprintf(job->build_id, sizeof(job->build_id), "%s", call->file->build_id ?: "");
	memcpy(job->queries, call->keys, key_bytes);
	return channel_send(
		&link->channel,
		&(struct message){ MESSAGE_JOB, 0, job, sizeof(*job) + key_bytes, call->file->fd });
}

/* No look-up ever gives this answer, so all is worked out again the next time. */
static void make_stale(struct cache_entry *cached)
{
	cache_entry_note_lookup(cached, PLACE_ROOT, 0, "", -ECANCELED);
}

static void note_provenance(const struct worker_call *call, int fd, bool is_download)
{
	if (call->provenance && fd >= 0)
		provenance_add(call->provenance, fd, is_download);
}

static int answer_open(struct progress *progress, const struct message *request)
{
	const struct worker_call *call = progress->call;
	uint64_t place = request->number >> 32, start_ns = now_ns();
	uint32_t index = request->number;

	if (++progress->opens > MAX_OPENS || request->size >= PATH_MAX ||
	    place > PLACE_TRANSIENT_FAILURE)
		return -EBADMSG;
	scoped_fd fd = places_open(call->places, &progress->asker, place, index, request->bytes);

	note_provenance(call, fd, place == PLACE_DEBUGINFOD);
	progress->has_debug_file |= fd >= 0 && place != PLACE_LISTED;
	if (call->cached && error_is_transient(fd))
		make_stale(call->cached);
	else if (call->cached)
		cache_entry_note_lookup(call->cached, place, index, request->bytes, fd);
	/* That takes a while, and has limits of its own. */
	if (place == PLACE_DEBUGINFOD)
		progress->link->step_start_ns += now_ns() - start_ns;
	return channel_send(
		&progress->link->channel,
		&(struct message){ .kind = MESSAGE_ANSWER, .number = fd < 0 ? fd : 0, .fd = fd });
}

/* A blob serves only the file whose worker made it. With no size, one is asked for. */
static int answer_blob(struct progress *progress, const struct message *request)
{
	const struct worker_call *call = progress->call;
	struct cache_key key = cache_blobs_key(call->cache_key, request->bytes);
	scoped_fd fd = -1;
	/* What has a debug file of its own was installed, and so is likely to stay. */
	bool may_keep = call->blobs && (call->cached->came_back ||
					(call->options->runs_long && progress->has_debug_file));
	int error = -EPERM;

	if (++progress->opens > MAX_OPENS || request->number > MAX_RESULT_BYTES)
		return -EBADMSG;
	if (may_keep && request->number)
		error = cache_blobs_begin(call->blobs, key, request->number);
	if (call->blobs && !request->number) {
		fd = cache_blobs_open(call->blobs, key);
		error = fd >= 0 ? 0 : may_keep ? fd : -EPERM;
	}
	return channel_send(&progress->link->channel,
			    &(struct message){ .kind = MESSAGE_ANSWER, .number = error, .fd = fd });
}

static int take_blob_piece(struct progress *progress, const struct message *piece)
{
	if (!progress->call->blobs)
		return -EBADMSG;
	cache_blobs_append(progress->call->blobs, piece->bytes, piece->size);
	return 0;
}

/* Code and its tables lie near the sampled addresses; the kernel's heap does not. */
static bool is_near_keys(const struct worker_call *call, uint64_t address)
{
	uint64_t low = call->keys[0].offset - KERNEL_REACH_BYTES;

	return address - low < call->keys[call->key_count - 1].offset - low + KERNEL_REACH_BYTES;
}

static int answer_read(struct progress *progress, uint64_t address)
{
	const struct symbolizer_options *options = progress->call->options;
	uint8_t page[KERNEL_ANSWER_BYTES];

	if (!progress->asker.is_kernel || !options->read_kernel)
		return -EBADMSG;
	int error = is_near_keys(progress->call, address)
			    ? options->read_kernel(options->context, address, page, sizeof(page))
			    : -EPERM;

	return channel_send(
		&progress->link->channel,
		&(struct message){ MESSAGE_ANSWER, error, page, error ? 0 : sizeof(page), -1 });
}

static int answer_symbols(struct progress *progress, const struct message *request)
{
	const struct symbolizer_options *options = progress->call->options;

	if (!progress->asker.is_kernel)
		return -EBADMSG;
	scoped_free char *answers = options->ask_symbols
					    ? options->ask_symbols(options->context, request->bytes)
					    : NULL;
	uint64_t start_ns = now_ns();

	answers = answers ?: places_ask_symbols(progress->call->places, request->bytes);
	progress->link->step_start_ns += now_ns() - start_ns;
	if (!answers && progress->call->cached)
		make_stale(progress->call->cached);
	return channel_send(
		&progress->link->channel,
		&(struct message){ MESSAGE_ANSWER, 0, answers, answers ? strlen(answers) : 0, -1 });
}

static int take_warning(struct cache_entry *cached, const struct message *message)
{
	if (cached && cached->warnings.texts.count < MAX_WARNINGS &&
	    message->size <= MAX_WARNING_BYTES)
		names_add(&cached->warnings, message->bytes);
	return 0;
}

static int take_result(struct progress *progress, const struct message *message)
{
	const struct worker_call *call = progress->call;

	progress->result_bytes += message->size;
	if (progress->result_bytes > MAX_RESULT_BYTES)
		return -EFBIG;
	worker_link_progress(progress->link);
	return call->take_result(call->context, message->bytes, message->size);
}

static int serve_message(struct progress *progress)
{
	scoped_message message = { .fd = -1 };
	int error = channel_receive(&progress->link->channel, &message);

	if (error)
		return error;
	switch (message.kind) {
	case MESSAGE_OPEN:
		return answer_open(progress, &message);
	case MESSAGE_READ_KERNEL:
		return answer_read(progress, message.number);
	case MESSAGE_ASK_SYMBOLS:
		return answer_symbols(progress, &message);
	case MESSAGE_BLOB:
		return answer_blob(progress, &message);
	case MESSAGE_BLOB_PIECE:
		return take_blob_piece(progress, &message);
	case MESSAGE_WARNING:
		return take_warning(progress->call->cached, &message);
	case MESSAGE_RESULT:
		return take_result(progress, &message);
	case MESSAGE_DONE:
		progress->is_done = true;
		return 0;
	default:
		return -EBADMSG;
	}
}

static void check_perf_map_size(const struct code_file *file)
{
	struct stat status;

	if (file->kind != IMAGE_JIT || fstat(file->fd, &status) ||
	    status.st_size <= PERF_MAP_MAX_BYTES)
		return;
	scoped_free char *path = path_of(file->fd);

	trouble_warn(path, "only the last %d MiB of %s are read, so older code has no names",
		     PERF_MAP_MAX_BYTES >> 20, path);
}

int worker_call_run(const struct worker_call *call, struct worker_link *link)
{
	struct progress progress = { .call = call, .link = link, .asker = worker_call_asker(call) };
	uint64_t client = worker_client_of(call->file);

	/*
	 * A worker that one user's DWARF has taken over must not go on to another's, or the kernel.
	 * Quick jobs change hands too often for that, and read no DWARF.
	 */
	if (!job_is_quick(call->kind) && client != link->client)
		worker_link_stop(link);
	link->client = client;
	check_perf_map_size(call->file);
	note_provenance(call, call->file->fd, false);
	if (worker_link_begin_job(link))
		return -ECHILD;
	int error = send_job(call, link);

	while (!error && !progress.is_done)
		error = worker_link_is_in_time(link) ? serve_message(&progress) : -ETIMEDOUT;
	if (error)
		worker_link_stop(link);
	return error;
}
