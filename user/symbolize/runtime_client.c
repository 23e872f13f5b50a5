#include "symbolize/runtime_client.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "process/procfs.h"
#include "symbolize/worker_failure.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/trouble.h"

#define LONGEST_IDLE_NS (60 * NS_PER_SECOND)

enum {
	MOST_BINARY_KINDS = 4096,
};

struct binary_kind {
	uint64_t file_id;

	enum reader_kind kind;
};

void runtime_client_init(struct runtime_client *client, const struct symbolizer_options *options)
{
	*client = (struct runtime_client){
		.options = options,
		.queue_lock = PTHREAD_MUTEX_INITIALIZER,
		.binary_kinds = TABLE(struct binary_kind, kind),
		.serving = PTHREAD_MUTEX_INITIALIZER,
		.memory_fd = -1,
		.worker = { .limits = live_worker_limits, .lock = PTHREAD_MUTEX_INITIALIZER },
	};
}

static void release_task(struct runtime_task *task)
{
	runtime_process_release(task->process);
	runtime_answers_release(task->answers);
	runtime_binaries_clear(&task->binaries);
}

void runtime_client_deinit(struct runtime_client *client)
{
	worker_link_stop(&client->worker);
	vec_each(task, &client->queue)
		release_task(task);
	vec_free(&client->queue);
	table_clear(&client->binary_kinds);
}

static void enqueue(struct runtime_client *client, struct runtime_task task)
{
	runtime_process_hold(task.process);
	pthread_mutex_lock(&client->queue_lock);
	vec_push(&client->queue, task);
	pthread_mutex_unlock(&client->queue_lock);
}

/* READER_KINDS if no worker has looked. */
static enum reader_kind known_kind(struct runtime_client *client, const struct code_file *file)
{
	pthread_mutex_lock(&client->queue_lock);
	const struct binary_kind *known = table_find(&client->binary_kinds, &file->id);
	enum reader_kind kind = known ? known->kind : READER_KINDS;

	pthread_mutex_unlock(&client->queue_lock);
	return kind;
}

static void remember_kind(struct runtime_client *client, const struct code_file *file,
			  enum reader_kind kind)
{
	pthread_mutex_lock(&client->queue_lock);
	if (client->binary_kinds.count >= MOST_BINARY_KINDS)
		table_clear(&client->binary_kinds);
	table_intern(&client->binary_kinds, &(struct binary_kind){ file->id, kind });
	pthread_mutex_unlock(&client->queue_lock);
}

void runtime_client_examine(struct runtime_client *client, struct runtime_process *process,
			    struct runtime_binaries *binaries)
{
	bool is_worthwhile = process->state == RUNTIME_STARTING;

	for (size_t i = 0; i < binaries->count; i++)
		is_worthwhile |= known_kind(client, binaries->items[i].file) != READER_NONE;
	if (!is_worthwhile)
		return;
	enqueue(client, (struct runtime_task){ process, NULL, *binaries });
	binaries->count = 0;
}

void runtime_client_ask(struct runtime_client *client, struct runtime_answers *answers)
{
	if (answers->is_queued || answers->process->state != RUNTIME_OPEN ||
	    !runtime_answers_are_awaited(answers))
		return;
	answers->is_queued = true;
	enqueue(client, (struct runtime_task){ .process = answers->process,
					       .answers = runtime_answers_hold(answers) });
}

/* Under the lock, so that a rule cannot come after its process was forgotten. */
static void set_rule(struct runtime_client *client, struct runtime_process *process,
		     const struct object_rule *rule)
{
	pthread_mutex_lock(&process->lock);
	if (!rule || !process->is_forgotten)
		client->options->set_object_rule(client->options->context, &process->key, rule);
	pthread_mutex_unlock(&process->lock);
}

void runtime_client_forget(struct runtime_client *client, struct runtime_process *process)
{
	process->is_forgotten = true;
	if (process->state != RUNTIME_ABSENT)
		set_rule(client, process, NULL);
}

static void refuse(struct runtime_client *client, struct runtime_process *process,
		   const char *problem)
{
	process->state = RUNTIME_REFUSED;
	set_rule(client, process, NULL);
	trouble_warn(problem, "%s (pid %u), and maybe others, has no classes or methods: %s.",
		     process->comm, process->key.pid, problem);
}

/*
 * Lends the next jobs its memory, and a worker of its user's: one that a process has taken over
 * must not go on to read another user's. 0, -ESRCH if it has ended or made an exec, or another
 * -errno.
 */
static int turn_to(struct runtime_client *client, struct runtime_process *process)
{
	uint32_t thread = proc_live_thread(process->key.pid);
	scoped_fd fd = proc_open_memory(thread);
	int error = fd < 0 ? -errno : 0;
	struct proc_status status;
	struct proc_stat now;
	struct stat file = { 0 };
	int unseen = proc_read_status(thread, &status) ?: proc_read_stat(thread, &now);

	if (unseen || now.is_exiting)
		return error_is_transient(unseen) ? unseen : -ESRCH;
	/* Its binaries must not be read beside the memory of a setuid program that it has run. */
	if (!error && (fstat(fd, &file) || now.heap_start != process->heap_start))
		return -ESRCH;
	/* The memory of a process that is not dumpable is root's, whoever runs it. */
	process->user = (uint64_t)file.st_uid << 32 | status.uid;
	if (process->user != client->worker.client)
		worker_link_stop(&client->worker);
	client->worker.client = process->user;
	client->memory_fd = fd_take(&fd);
	return error;
}

/* Only some failures tell anything about a process or a file. */
static bool may_pass(const struct runtime_client *client)
{
	return client->worker.failure < FAILURE_CPU_TIME;
}

static int exchange(struct worker_link *link, struct runtime_job *job, int file_fd, int memory_fd,
		    struct message *reply)
{
	struct message first = { MESSAGE_RUNTIME, 0, job, sizeof(*job), file_fd };
	struct message second = { .kind = MESSAGE_ANSWER, .fd = memory_fd };
	int error = worker_link_begin_job(link) ?: channel_send(&link->channel, &first);

	if (!error && job->process_id)
		error = channel_send(&link->channel, &second);
	error = error ?: channel_receive(&link->channel, reply);
	if (!error && (reply->kind != MESSAGE_RESULT || reply->size < sizeof(struct runtime_reply)))
		error = -EBADMSG;
	if (error)
		worker_link_stop(link);
	return error;
}

/* False if the worker failed for good. */
static bool run_job(struct runtime_client *client, struct runtime_job *job, struct code_file *file,
		    int memory_fd, struct message *reply)
{
	scoped_code_file *opened = code_file_open(file);

	client->served_ns = now_ns();
	if (error_is_transient(opened->error)) {
		client->worker.failure = FAILURE_NO_WORKER;
		return false;
	}
	for (int tries = 1; exchange(&client->worker, job, opened->fd, memory_fd, reply); tries++) {
		message_release(reply);
		if (!worker_failure_deserves_retry(client->worker.failure, tries))
			return false;
	}
	return true;
}

/* READER_KINDS if it is worth asking again. */
static enum reader_kind kind_of(struct runtime_client *client, struct code_file *file)
{
	enum reader_kind kind = known_kind(client, file);
	scoped_free struct runtime_job *job = mem_alloc(1, sizeof(*job));
	scoped_message reply = { .fd = -1 };

	if (kind != READER_KINDS)
		return kind;
	if (run_job(client, job, file, -1, &reply))
		kind = ((const struct runtime_reply *)reply.bytes)->kind;
	else if (may_pass(client))
		return READER_KINDS;
	kind = kind < READER_KINDS ? kind : READER_NONE;
	remember_kind(client, file, kind);
	return kind;
}

/* NULL unless the runtime is open, and has answered. */
static struct runtime_reply *ask_runtime(struct runtime_client *client,
					 struct runtime_process *process, struct runtime_job *job,
					 struct message *message)
{
	job->process_id = process->id;
	job->code_address = process->binary.address;
	job->code_offset = process->binary.offset;
	if (!run_job(client, job, process->binary.file, client->memory_fd, message)) {
		if (may_pass(client))
			process->state = RUNTIME_STARTING;
		else
			refuse(client, process,
			       "its runtime's tables are damaged, or took too long to read");
		return NULL;
	}
	struct runtime_reply *reply = message->bytes;
	struct proc_stat now;

	reply->facts.problem[sizeof(reply->facts.problem) - 1] = 0;
	/* The tables of a process that has just ended look damaged too. */
	if (reply->error == -ENOTSUP && !proc_read_stat(process->key.pid, &now) && !now.is_exiting)
		refuse(client, process, reply->facts.problem);
	return reply->error ? NULL : reply;
}

static void open_runtime(struct runtime_client *client, struct runtime_process *process,
			 const struct runtime_binary *binary)
{
	scoped_free struct runtime_job *job = mem_alloc(1, sizeof(*job));
	scoped_message message = { .fd = -1 };

	if (process->state == RUNTIME_OPEN && process->binary.address == binary->address)
		return;
	process->state = RUNTIME_STARTING;
	code_file_release(process->binary.file);
	process->binary = *binary;
	code_file_hold(binary->file);
	struct runtime_reply *reply = ask_runtime(client, process, job, &message);

	if (!reply)
		return;
	pthread_mutex_lock(&process->lock);
	for (size_t i = 0; i < RUNTIME_MAX_AREAS; i++) {
		process->areas[i] = reply->facts.areas[i];
		process->areas[i].name[sizeof(process->areas[i].name) - 1] = 0;
	}
	pthread_mutex_unlock(&process->lock);
	process->state = RUNTIME_OPEN;
	set_rule(client, process, &reply->facts.rule);
	log_debug("%s (pid %u): objects are read by way of %s", process->comm, process->key.pid,
		  binary->file->path);
}

static void examine(struct runtime_client *client, struct runtime_process *process,
		    const struct runtime_binaries *binaries)
{
	int error = turn_to(client, process);
	const struct runtime_binary *best = NULL;
	enum reader_kind best_kind = READER_NONE;

	/* One that seems to have gone may only have been met in the middle of its exec. */
	if (error == -ESRCH || error_is_transient(error))
		best_kind = READER_KINDS;
	for (size_t i = 0; i < binaries->count && best_kind != READER_KINDS; i++) {
		enum reader_kind kind = kind_of(client, binaries->items[i].file);

		best = kind > best_kind ? &binaries->items[i] : best;
		best_kind = MAX(kind, best_kind);
	}
	if (best_kind > READER_RTTI && best_kind != READER_KINDS && !client->options->reads_headers)
		trouble_warn(
			"classes need the timer",
			"%s (pid %u), and maybe others, has no classes under this source. Leave out --source.",
			process->comm, process->key.pid);
	if (best_kind == READER_KINDS) {
		process->state = RUNTIME_STARTING;
	} else if (best && !error) {
		open_runtime(client, process, best);
	} else if (best_kind > READER_RTTI) {
		/* Not for C++: many C programs have its library, and would gain nothing. */
		refuse(client, process,
		       "pgbpf may not read its memory. Add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, and allow ptrace in the security profile");
	} else {
		process->state = RUNTIME_ABSENT;
		set_rule(client, process, NULL);
	}
}

static void answer(struct runtime_client *client, struct runtime_answers *answers)
{
	struct runtime_process *process = answers->process;
	scoped_free struct runtime_job *job = mem_alloc(1, sizeof(*job));

	answers->is_queued = false;
	if (turn_to(client, process))
		return;
	while (process->state == RUNTIME_OPEN && runtime_answers_fill_job(answers, job)) {
		scoped_message message = { .fd = -1 };
		const struct runtime_reply *reply = ask_runtime(client, process, job, &message);

		if (!reply)
			return;
		if (runtime_answers_take(answers, job, reply + 1, message.size - sizeof(*reply))) {
			worker_link_stop(&client->worker);
			refuse(client, process, "its runtime's tables are damaged");
		}
	}
}

static bool has_idle_worker(struct runtime_client *client)
{
	uint64_t served_ns = client->served_ns;

	return served_ns && now_ns() - served_ns > LONGEST_IDLE_NS;
}

bool runtime_client_has_work(struct runtime_client *client)
{
	pthread_mutex_lock(&client->queue_lock);
	bool has_tasks = client->queue.count;

	pthread_mutex_unlock(&client->queue_lock);
	return has_tasks || has_idle_worker(client);
}

/* Each change of user takes a new worker. */
static int by_user(const void *left, const void *right)
{
	const struct runtime_task *a = left, *b = right;

	return compare_numbers(a->process->user, b->process->user);
}

void runtime_client_serve(struct runtime_client *client)
{
	pthread_mutex_lock(&client->serving);
	pthread_mutex_lock(&client->queue_lock);
	__typeof__(client->queue) tasks = client->queue;

	client->queue = (__typeof__(client->queue)){ 0 };
	pthread_mutex_unlock(&client->queue_lock);
	vec_sort(&tasks, by_user);
	vec_each(task, &tasks) {
		if (task->answers)
			answer(client, task->answers);
		else if (task->process->state != RUNTIME_REFUSED)
			examine(client, task->process, &task->binaries);
		fd_drop(&client->memory_fd);
		release_task(task);
	}
	vec_free(&tasks);
	if (has_idle_worker(client)) {
		worker_link_stop(&client->worker);
		client->served_ns = 0;
	}
	pthread_mutex_unlock(&client->serving);
}
