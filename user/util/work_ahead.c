#include "util/work_ahead.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "util/alloc.h"

enum {
	MOST_THREADS = 3,
	MOST_AHEAD = 6
};

struct work_ahead {
	void (*job)(void *context, size_t index);
	void *context;
	pthread_t threads[MOST_THREADS];
	size_t thread_count;
	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t changed;
	size_t count, next, awaited;
	bool *done;
};

/* With the lock held, which it gives up meanwhile. Where no job may start, it waits for news. */
static void work_or_wait(struct work_ahead *work)
{
	size_t index = work->next;

	if (index >= work->count || index >= work->awaited + MOST_AHEAD) {
		pthread_cond_wait(&work->changed, &work->lock);
		return;
	}
	work->next++;
	pthread_mutex_unlock(&work->lock);
	work->job(work->context, index);
	pthread_mutex_lock(&work->lock);
	work->done[index] = true;
	pthread_cond_broadcast(&work->changed);
}

static void *run_thread(void *argument)
{
	struct work_ahead *work = argument;

	pthread_mutex_lock(&work->lock);
	while (work->next < work->count)
		work_or_wait(work);
	pthread_mutex_unlock(&work->lock);
	return NULL;
}

static size_t usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? SIZE_MAX : (size_t)CPU_COUNT(&cpus);
}

struct work_ahead *work_ahead_start(size_t count, void (*job)(void *context, size_t index),
				    void *context)
{
	size_t workers = MIN(MIN(count, MOST_THREADS + 1), usable_cpus());
	struct work_ahead *work =
		mem_new(struct work_ahead, .job = job, .context = context,
			.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER,
			.count = count, .done = mem_alloc(count, sizeof(bool)));

	/* The caller is a worker too, so a thread that cannot start costs only time. */
	while (work->thread_count + 1 < workers &&
	       pthread_create(&work->threads[work->thread_count], NULL, run_thread, work) == 0)
		work->thread_count++;
	return work;
}

void work_ahead_wait(struct work_ahead *work, size_t index)
{
	pthread_mutex_lock(&work->lock);
	work->awaited = index;
	pthread_cond_broadcast(&work->changed);
	while (!work->done[index])
		work_or_wait(work);
	pthread_mutex_unlock(&work->lock);
}

void work_ahead_stop(struct work_ahead *work)
{
	pthread_mutex_lock(&work->lock);
	work->count = 0;
	pthread_cond_broadcast(&work->changed);
	pthread_mutex_unlock(&work->lock);
	for (size_t i = 0; i < work->thread_count; i++)
		pthread_join(work->threads[i], NULL);
	free(work->done);
	free(work);
}
