#include "util/background.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>

#include "util/alloc.h"
#include "util/log.h"
#include "util/scope.h"

struct background {
	void (*run)(void *context); /* NULL ends the thread */
	void *context;
	pthread_t thread;
	sem_t started;
	int done_fd;
	_Atomic bool is_done;
	bool is_busy;
};

static void *run_when_started(void *context)
{
	struct background *background = context;

	for (;;) {
		while (sem_wait(&background->started))
			continue;
		if (!background->run)
			return NULL;
		background->run(background->context);
		background->is_done = true;
		eventfd_write(background->done_fd, 1);
	}
}

int background_create(void (*run)(void *context), void *context, struct background **result)
{
	struct background *background = mem_alloc(1, sizeof(*background));

	background->run = run;
	background->context = context;
	background->done_fd = eventfd(0, EFD_CLOEXEC);
	sem_init(&background->started, 0, 0);
	int error = background->done_fd < 0 ? errno
					    : pthread_create(&background->thread, NULL,
							     run_when_started, background);

	if (!error) {
		*result = background;
		return 0;
	}
	fd_drop(&background->done_fd);
	free(background);
	return fail(-error, "cannot start a thread: %s. Raise `ulimit -u` and `ulimit -n`.",
		    strerror(error));
}

void background_destroy(struct background *background)
{
	if (!background)
		return;
	background_finish(background, true);
	background->run = NULL;
	sem_post(&background->started);
	pthread_join(background->thread, NULL);
	close(background->done_fd);
	free(background);
}

void background_start(struct background *background)
{
	background->is_done = false;
	background->is_busy = true;
	sem_post(&background->started);
}

bool background_is_busy(const struct background *background)
{
	return background->is_busy;
}

int background_fd(const struct background *background)
{
	return background->done_fd;
}

bool background_finish(struct background *background, bool waits)
{
	eventfd_t count;

	if (!background->is_busy || (!waits && !background->is_done))
		return false;
	while (eventfd_read(background->done_fd, &count) && errno == EINTR)
		continue;
	background->is_busy = false;
	return true;
}
