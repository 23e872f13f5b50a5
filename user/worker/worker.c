#include "worker/worker.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#include "util/scope.h"
#include "worker/naming.h"
#include "worker/recipe_server.h"
#include "worker/runtime_server.h"
#include "worker/sandbox.h"

static void serve_job(struct parent *parent)
{
	scoped_message message = { .fd = -1 };

	parent_hear(parent, &message);
	if (message.kind == MESSAGE_MISSES) {
		serve_misses(parent, message.bytes, message.size / sizeof(struct miss_query));
		return;
	}
	if (message.kind == MESSAGE_RUNTIME) {
		serve_runtime(parent, &message);
		return;
	}
	const struct job *job = message.bytes;

	if (message.kind != MESSAGE_JOB || message.size < sizeof(*job) + sizeof(*job->queries))
		_exit(EXIT_FAILURE);
	size_t count = (message.size - sizeof(*job)) / sizeof(*job->queries);

	if (job->kind == JOB_RECIPES)
		serve_recipes(parent, job, count, message.fd);
	else if (job->kind == JOB_UNWIND)
		serve_unwind_rules(parent, job, count, message.fd);
	else
		serve_naming(parent, job, count, message.fd);
	parent_tell(parent, MESSAGE_DONE, 0, NULL, 0);
}

bool worker_is_requested(int argc, char **argv)
{
	return argc == 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0;
}

int worker_main(void)
{
	struct parent parent;

	parent_init(&parent);
	prctl(PR_SET_NAME, "pgbpf-worker");
	int error = sandbox_enter(WORKER_LIFELINE_FD,
				  strtoull(getenv(WORKER_MEMORY_VARIABLE) ?: "0", NULL, 10));

	parent_tell(&parent, MESSAGE_READY, error, NULL, 0);
	if (error && error != -ENOSYS)
		return EXIT_FAILURE;
	for (;;)
		serve_job(&parent);
}
