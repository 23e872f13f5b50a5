/*
 * Gets classes and methods from a worker of their own, while their processes run. That worker reads
 * a process's memory through a descriptor that it is lent for one job, and never serves two users.
 * A failure costs one process its classes and nothing else.
 */
#pragma once

#include "symbolize/runtime_process.h"
#include "symbolize/options.h"
#include "symbolize/worker_link.h"

struct runtime_task {
	struct runtime_process *process;
	struct runtime_answers *answers; /* NULL to look for a runtime in the binaries */
	struct runtime_binaries binaries;
};

/* It must not move. */
struct runtime_client {
	const struct symbolizer_options *options;
	pthread_mutex_t queue_lock;
	VEC(struct runtime_task) queue;
	struct table binary_kinds; /* also under that lock */

	pthread_mutex_t serving; /* for the worker */
	struct worker_link worker;
	int memory_fd;		    /* of the process whose task is under way, or -1 */
	_Atomic uint64_t served_ns; /* 0 while there is no worker */
};

void runtime_client_init(struct runtime_client *client, const struct symbolizer_options *options);
void runtime_client_deinit(struct runtime_client *client);

/* These only queue their work, and never wait. The first may take the binaries over. */
void runtime_client_examine(struct runtime_client *client, struct runtime_process *process,
			    struct runtime_binaries *binaries);
void runtime_client_ask(struct runtime_client *client, struct runtime_answers *answers);
/* Takes the process's rule from BPF. */
void runtime_client_forget(struct runtime_client *client, struct runtime_process *process);

bool runtime_client_has_work(struct runtime_client *client);
/* Does what is queued, after any other thread that is at it. */
void runtime_client_serve(struct runtime_client *client);
