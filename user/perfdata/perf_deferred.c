#include "perfdata/perf_deferred.h"

enum {
	/* For a file that has lost its deferred parts. */
	MOST_HELD = 1 << 16,
};

struct waiting_thread {
	uint64_t tid;

	struct recorded_chain *last; /* a sample may still follow its deferred part */
	VEC(struct happening) samples;
};

void deferrals_init(struct deferrals *deferrals, void (*deliver)(void *, struct happening *),
		    void *context)
{
	*deferrals = (struct deferrals){ deliver, context, TABLE(struct waiting_thread, last), 0 };
}

static bool has_its_part(const struct waiting_thread *thread, const struct happening *sample)
{
	return thread->last && thread->last->cookie == sample->chain->cookie;
}

static void release(struct deferrals *deferrals, struct waiting_thread *thread)
{
	vec_each(sample, &thread->samples) {
		chain_complete(sample->chain, has_its_part(thread, sample) ? thread->last : NULL);
		deferrals->deliver(deferrals->context, sample);
		free(sample->chain);
	}
	deferrals->held -= thread->samples.count;
	vec_free(&thread->samples);
}

static void forget(struct deferrals *deferrals, struct waiting_thread *thread)
{
	release(deferrals, thread);
	free(thread->last);
}

void deferrals_finish(struct deferrals *deferrals)
{
	table_each(struct waiting_thread, thread, &deferrals->threads)
		forget(deferrals, thread);
	table_clear(&deferrals->threads);
}

static void take_with_cookie(struct deferrals *deferrals, struct happening *happening, uint64_t tid)
{
	struct waiting_thread *thread = table_put(&deferrals->threads, &tid, NULL);
	bool is_whole = happening->kind == HAPPENED_CHAIN || has_its_part(thread, happening);

	if (happening->kind == HAPPENED_CHAIN) {
		free(thread->last);
		thread->last = happening->chain;
	} else {
		vec_push(&thread->samples, *happening);
		deferrals->held++;
	}
	happening->chain = NULL;
	if (is_whole)
		release(deferrals, thread);
	if (deferrals->held + deferrals->threads.count > MOST_HELD)
		deferrals_finish(deferrals);
}

void deferrals_take(void *context, struct happening *happening)
{
	struct deferrals *deferrals = context;
	uint64_t tid = happening->thread.tid;
	struct waiting_thread *ended =
		happening->kind == HAPPENED_EXIT ? table_find(&deferrals->threads, &tid) : NULL;

	if (ended) {
		forget(deferrals, ended);
		table_remove(&deferrals->threads, &tid);
	}
	if (happening->chain && happening->chain->cookie)
		take_with_cookie(deferrals, happening, tid);
	else
		deferrals->deliver(deferrals->context, happening);
}
