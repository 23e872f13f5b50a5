#include "worker/worker.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "arch/arch.h"
#include "debuginfo/debug_file.h"
#include "debuginfo/decode.h"
#include "insn/recipes.h"
#include "protocol/channel.h"
#include "protocol/job.h"
#include "util/clock.h"
#include "util/scope.h"
#include "worker/sandbox.h"
#include "worker/site_resolver.h"

enum {
	KEPT_BINARIES = 16,
	LARGE_FUNCTION_INSNS = 2048,
	MAX_KEPT_BYTES = 6 << 20,
	FAULTS_BETWEEN_TRIMS = 256,
	MAX_RESULT_MEMORY_BYTES = 256 << 10,
	HEAP_ALLOWANCE_BYTES = 28 << 20,
};

/* Results go out as they come, so that a crash loses few and the parent sees progress. */
#define RESULT_PERIOD_NS (500 * NS_PER_MS)
/* A kept binary holds its file on disk. */
#define KEPT_LIFE_NS (60 * NS_PER_SECOND)

struct kept_binary {
	uint64_t file_id, opened_ns;
	struct binary *binary;
};

struct worker {
	struct channel channel;
	struct finder finder;
	long faults_at_trim;
	struct kept_binary kept[KEPT_BINARIES]; /* for recipes; the last used comes first */
};

/* With the parent gone there is nothing left to do. */
static void tell(const struct worker *worker, enum message_kind kind, uint64_t number,
		 const void *bytes, size_t size)
{
	if (channel_send(&worker->channel,
			 &(struct message){ kind, number, (void *)bytes, size, -1 }))
		_exit(EXIT_FAILURE);
}

static void hear(const struct worker *worker, struct message *message)
{
	if (channel_receive(&worker->channel, message))
		_exit(EXIT_SUCCESS);
}

static int ask_open(void *context, enum place place, uint32_t index, const char *name)
{
	scoped_message answer = { .fd = -1 };

	tell(context, MESSAGE_OPEN, (uint64_t)place << 32 | index, name, strlen(name));
	hear(context, &answer);
	return answer.fd >= 0 ? fd_take(&answer.fd) : (int)answer.number ?: -EMFILE;
}

static int ask_kernel(void *context, uint64_t address, void *bytes, size_t count)
{
	scoped_message answer = { .fd = -1 };

	tell(context, MESSAGE_READ_KERNEL, address, NULL, 0);
	hear(context, &answer);
	if (answer.size < count)
		return -EFAULT;
	memcpy(bytes, answer.bytes, count);
	return 0;
}

static char *ask_symbols(void *context, const char *questions)
{
	scoped_message answer = { .fd = -1 };

	tell(context, MESSAGE_ASK_SYMBOLS, 0, questions, strlen(questions));
	hear(context, &answer);
	return answer.size ? str_copy(answer.bytes) : NULL;
}

static void tell_warning(void *context, const char *text)
{
	tell(context, MESSAGE_WARNING, 0, text, strlen(text));
}

static struct binary *open_checked(struct worker *worker, const struct job *job, int fd)
{
	struct binary *binary = NULL;

	if (job->image_kind == IMAGE_KERNEL)
		binary_open_kernel(&worker->finder, &binary);
	else if (fd >= 0)
		binary_open(fd, job->path, &worker->finder, &binary);
	if (!binary || !job->build_id[0] ||
	    strcmp(job->build_id, binary_build_id(binary) ?: "") == 0)
		return binary;
	binary_close(binary);
	return NULL;
}

/* The job's file, or else one with the build id that it wants; NULL if there is none. */
static struct binary *open_binary(struct worker *worker, const struct job *job, int fd)
{
	struct binary *binary = open_checked(worker, job, fd);

	if (binary || !job->build_id[0] || job->image_kind == IMAGE_KERNEL)
		return binary;
	struct elf_file *file = debug_file_executable(&worker->finder, job->build_id, job->path);

	binary = file ? open_checked(worker, job, file->fd) : NULL;
	elf_file_close(file);
	return binary;
}

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void forget(struct kept_binary *kept)
{
	binary_close(kept->binary);
	kept->binary = NULL;
}

static void make_room(struct kept_binary *kept)
{
	forget(&kept[KEPT_BINARIES - 1]);
	for (size_t i = KEPT_BINARIES - 1; i > 1; i--) {
		if (kept[i].binary && heap_bytes() > MAX_KEPT_BYTES)
			forget(&kept[i]);
	}
}

static struct binary *kept_binary(struct worker *worker, const struct job *job, int fd)
{
	struct kept_binary *kept = worker->kept;
	size_t at = 0;

	for (size_t i = 0; i < KEPT_BINARIES; i++) {
		if (now_ns() - kept[i].opened_ns > KEPT_LIFE_NS)
			forget(&kept[i]);
	}
	while (at + 1 < KEPT_BINARIES && !(kept[at].binary && kept[at].file_id == job->file_id))
		at++;
	struct kept_binary used = kept[at];

	if (!used.binary || used.file_id != job->file_id) {
		make_room(kept);
		used = (struct kept_binary){ job->file_id, now_ns(), open_binary(worker, job, fd) };
	}
	if (at && kept[0].binary)
		binary_trim(kept[0].binary);
	memmove(kept + 1, kept, at * sizeof(*kept));
	kept[0] = used;
	return used.binary;
}

/* A fault on a file maps some 64K of it. */
static void trim_now_and_then(struct worker *worker, struct binary *binary)
{
	struct rusage usage;

	if (getrusage(RUSAGE_SELF, &usage) ||
	    usage.ru_minflt + usage.ru_majflt - worker->faults_at_trim < FAULTS_BETWEEN_TRIMS)
		return;
	binary_trim(binary);
	worker->faults_at_trim = usage.ru_minflt + usage.ru_majflt;
}

static void make_recipes(struct worker *worker, const struct job *job, int fd)
{
	struct binary *binary = kept_binary(worker, job, fd);
	recipe_list recipes = { 0 };
	uint64_t address;

	if (!binary || !binary_offset_to_address(binary, job->queries[0].offset, &address))
		return;
	decode_recipes_at(binary, address, skid_of(job->queries), &recipes);
	trim_now_and_then(worker, binary);
	size_t recipe_count = recipes.count;

	tell(worker, MESSAGE_RESULT, 0, recipes.items, recipe_count * sizeof(*recipes.items));
	vec_free(&recipes);
	if (recipe_count > LARGE_FUNCTION_INSNS)
		malloc_trim(0);
}

static void tell_site_map(const struct worker *worker, const struct site_map *map)
{
	scoped_free char *bytes = NULL;
	size_t size = 0;
	FILE *out = mem_stream(&bytes, &size);

	site_map_encode(map, out);
	fclose(out);
	tell(worker, MESSAGE_RESULT, 0, bytes, size);
}

/* Describes the first of `keys`, as many as make one result. */
static size_t resolve_some(struct worker *worker, struct binary *binary,
			   struct site_resolver *resolver, const struct site_key *keys,
			   size_t count)
{
	scoped(site_map_clear) struct site_map map;
	uint64_t start_ns = now_ns();
	size_t done = 0;

	site_map_init(&map);
	map.arch = binary_arch(binary);
	map.build_id = profile_name(map.store, binary_build_id(binary));
	do {
		done += site_resolver_add_function(resolver, keys + done, count - done, &map);
		trim_now_and_then(worker, binary);
	} while (done < count && now_ns() - start_ns < RESULT_PERIOD_NS &&
		 site_map_memory_bytes(&map) < MAX_RESULT_MEMORY_BYTES);
	tell_site_map(worker, &map);
	return done;
}

/*
 * Stops early once the units that it has read fill the heap. They lie behind us, since keys come
 * in order, and only closing the binary frees them. Returns how many keys are done.
 */
static size_t resolve_many(struct worker *worker, struct binary *binary,
			   struct site_resolver *resolver, const struct site_key *keys,
			   size_t count)
{
	size_t done = resolve_some(worker, binary, resolver, keys, count);
	size_t most_bytes = MAX(2 * heap_bytes(), HEAP_ALLOWANCE_BYTES);

	while (done < count && heap_bytes() < most_bytes)
		done += resolve_some(worker, binary, resolver, keys + done, count - done);
	return done;
}

/* Returns how many of the job's queries are done, of which `done` were before. */
static size_t examine_binary(struct worker *worker, const struct job *job, size_t done,
			     size_t count, int fd)
{
	struct binary *binary = open_binary(worker, job, fd);

	if (!binary)
		return count;
	struct site_resolver *resolver = site_resolver_create(binary, job->effort);

	if (job->kind == JOB_EXPLAIN) {
		scoped_free char *text = site_resolver_explain(resolver, job->queries);

		tell(worker, MESSAGE_RESULT, 0, text, strlen(text));
		done = count;
	} else {
		done += resolve_many(worker, binary, resolver, job->queries + done, count - done);
	}
	site_resolver_destroy(resolver);
	binary_close(binary);
	malloc_trim(0);
	return done;
}

static void examine_perf_map(struct worker *worker, const struct job *job, size_t count, int fd)
{
	scoped(site_map_clear) struct site_map map;

	site_map_init(&map);
	resolve_jit(fd, job->queries, count, &map);
	tell_site_map(worker, &map);
}

static void decode_windows(const struct worker *worker, const struct window_query *queries,
			   size_t count)
{
	scoped_free struct keyed_recipe *recipes = mem_alloc(count, sizeof(*recipes));

	for (size_t i = 0; i < count; i++)
		recipes[i].recipe = recipe_from_window(isa_of(queries[i].arch), queries[i].skid,
						       &queries[i].window, queries[i].page_offset);
	tell(worker, MESSAGE_RESULT, 0, recipes, count * sizeof(*recipes));
}

static void serve_job(struct worker *worker)
{
	scoped_message message = { .fd = -1 };

	hear(worker, &message);
	if (message.kind == MESSAGE_WINDOWS) {
		decode_windows(worker, message.bytes, message.size / sizeof(struct window_query));
		return;
	}
	const struct job *job = message.bytes;

	if (message.kind != MESSAGE_JOB || message.size < sizeof(*job) + sizeof(*job->queries))
		_exit(EXIT_FAILURE);
	size_t count = (message.size - sizeof(*job)) / sizeof(*job->queries);

	if (job->kind == JOB_RECIPES)
		make_recipes(worker, job, message.fd);
	else if (job->image_kind == IMAGE_JIT)
		examine_perf_map(worker, job, count, message.fd);
	else
		for (size_t done = 0; done < count;)
			done = examine_binary(worker, job, done, count, message.fd);
	tell(worker, MESSAGE_DONE, 0, NULL, 0);
}

bool worker_is_requested(int argc, char **argv)
{
	return argc == 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0;
}

int worker_main(void)
{
	struct worker worker = {
		.channel = { .fd = WORKER_CHANNEL_FD, .accepts_fds = true },
		.finder = { ask_open, ask_kernel, ask_symbols, tell_warning, &worker },
	};

	prctl(PR_SET_NAME, "pgbpf-worker");
	int error = sandbox_enter(WORKER_LIFELINE_FD,
				  strtoull(getenv(WORKER_MEMORY_VARIABLE) ?: "0", NULL, 10));

	tell(&worker, MESSAGE_READY, error, NULL, 0);
	if (error && error != -ENOSYS)
		return EXIT_FAILURE;
	for (;;)
		serve_job(&worker);
}
