#include "collect/recipe_misses.h"

#include <sys/param.h>

#include "arch/host.h"
#include "collect/recipe_table.h"
#include "util/background.h"
#include "util/clock.h"

/* A page is looked up only once its address is known, so a backlog must not last. */
#define LONGEST_LEARNING_NS (500 * NS_PER_MS)

enum {
	MOST_WAITING = 4096
};

struct recipe_miss {
	struct ring_record record;
	struct code_place code; /* it holds a reference to the file */
	struct stack *stack;	/* its own copy, since a drain may come first; or NULL */
};

struct batch {
	VEC(struct recipe_miss) misses;
	uint64_t oldest_ns;
};

struct recipe_misses {
	struct sampler *sampler;
	struct recipe_client *client;
	enum skid skid;
	struct sink *sink;
	struct background *thread;
	struct batch waiting, working; /* the second is the thread's while it is busy */
};

static void follow_recipe(struct sampler *sampler, const struct recipe *recipe,
			  struct recipe_miss *miss)
{
	const struct ring_record *record = &miss->record;
	struct sample *sample = &miss->record.sample;

	/* The memory that an indirect recipe reads has changed since. */
	sample_follow_recipe(sample, recipe, record->registers, NULL);
	/* BPF leaves a gap at the top of a user stack for this caller. */
	if ((recipe->flags & RECIPE_FRAMELESS) && !(sample->key.flags & SAMPLE_HAS_STACK))
		sample->key.caller = record->return_address;
	else if ((recipe->flags & RECIPE_FRAMELESS) && miss->stack &&
		 !(sample->key.flags & SAMPLE_IN_KERNEL))
		miss->stack->callers[0] = record->return_address;
	if (sample->key.page_miss)
		return;
	sampler_look_up_page(sampler, record->task, sample);
	sample_check_estimate(sample);
}

static void learn_function(struct recipe_misses *misses, const struct code_place *code)
{
	if (!code->file || code->file->kind == IMAGE_JIT)
		return;
	scoped_code_file *opened = code_file_open(code->file);
	recipe_list recipes = { 0 };

	recipe_client_function(misses->client, opened, code->offset,
			       misses->skid == SKID_NONE ? SITE_EXACT : SITE_TIMER, &recipes);
	recipe_table_add(misses->sampler, recipes.items, recipes.count);
	vec_free(&recipes);
}

/* A miss in no known function. Its recipe is made from the bytes around it. */
struct stray {
	struct recipe_miss *miss;
	bool is_kept; /* false if its function was never tried, so that the next sample asks again
		       */
};

typedef VEC(struct stray) stray_list;

static void use_window_recipe(struct recipe_misses *misses, const struct stray *stray,
			      struct recipe recipe)
{
	struct keyed_recipe keyed = { code_window_hash(&stray->miss->record.window), recipe };

	/* Where naming will see the function, it may find that control came by another way. */
	keyed.recipe.flags |= RECIPE_FROM_WINDOW | (stray->is_kept ? 0 : RECIPE_DOUBTFUL);
	if (stray->is_kept && !recipe_table_find(misses->sampler, keyed.code_hash))
		recipe_table_add(misses->sampler, &keyed, 1);
	follow_recipe(misses->sampler, &keyed.recipe, stray->miss);
}

static void resolve_strays(struct recipe_misses *misses, const stray_list *strays)
{
	scoped_free struct window_query *queries = mem_alloc(strays->count, sizeof(*queries));
	recipe_list recipes = { 0 };

	for (size_t i = 0; i < strays->count; i++) {
		const struct ring_record *record = &strays->items[i].miss->record;

		queries[i] = (struct window_query){ record->window,
						    record->sample.key.ip % CODE_PAGE_BYTES,
						    host_ops.arch->id, misses->skid };
	}
	recipe_client_windows(misses->client, queries, strays->count, &recipes);
	for (size_t i = 0; i < recipes.count; i++)
		use_window_recipe(misses, &strays->items[i], recipes.items[i].recipe);
	vec_free(&recipes);
}

static void resolve_batch(void *context)
{
	struct recipe_misses *misses = context;
	uint64_t until_ns = now_ns() + LONGEST_LEARNING_NS, slowest_ns = 0;
	stray_list strays = { 0 };

	vec_each(miss, &misses->working.misses) {
		const struct ring_record *record = &miss->record;
		uint64_t code_hash = code_window_hash(&record->window), start_ns = now_ns();
		/* The slowest call, such as the one that reads kallsyms, takes no time from the
		 * rest. */
		struct stray stray = { miss, start_ns < until_ns + slowest_ns };

		if (stray.is_kept && !recipe_table_find(misses->sampler, code_hash)) {
			learn_function(misses, &miss->code);
			slowest_ns = MAX(slowest_ns, now_ns() - start_ns);
		}
		const struct recipe *known = recipe_table_find(misses->sampler, code_hash);

		if (known)
			follow_recipe(misses->sampler, known, miss);
		else if (is_kernel_address(record->sample.key.ip)) /* which no worker may see */
			use_window_recipe(misses, &stray,
					  recipe_from_window(&host_ops.arch->isa, misses->skid,
							     &record->window,
							     record->sample.key.ip));
		else
			vec_push(&strays, stray);
	}
	if (strays.count)
		resolve_strays(misses, &strays);
	vec_free(&strays);
}

int recipe_misses_create(struct sink *sink, struct recipe_client *client, enum skid skid,
			 struct recipe_misses **result)
{
	struct recipe_misses *misses =
		mem_new(struct recipe_misses, sink->sampler, client, skid, sink,
			.waiting.oldest_ns = UINT64_MAX, .working.oldest_ns = UINT64_MAX);
	int error = background_create(resolve_batch, misses, &misses->thread);

	if (error)
		free(misses);
	*result = error ? NULL : misses;
	return error;
}

static void clear_batch(struct batch *batch)
{
	vec_each(miss, &batch->misses) {
		code_file_release(miss->code.file);
		free(miss->stack);
	}
	vec_free(&batch->misses);
	batch->oldest_ns = UINT64_MAX;
}

void recipe_misses_destroy(struct recipe_misses *misses)
{
	if (!misses)
		return;
	background_destroy(misses->thread);
	clear_batch(&misses->waiting);
	clear_batch(&misses->working);
	free(misses);
}

void recipe_misses_add(struct recipe_misses *misses, const struct ring_record *record)
{
	struct batch *waiting = &misses->waiting;
	struct tracker *tracker = misses->sink->tracker;
	struct recipe_miss miss = { .record = *record };
	struct sample *sample = &miss.record.sample;
	struct stack room, *stack = sink_find_stack(misses->sink, &sample->key, &room);

	sample->key.page_miss = PAGE_MISS_NO_RECIPE;
	if (waiting->misses.count == MOST_WAITING) {
		sink_add_sample(misses->sink, sample, stack);
		return;
	}
	miss.code =
		tracker_code(tracker, tracker_process(tracker, sample->key.pid, sample->time_ns),
			     sample->key.ip, sample->time_ns);
	code_file_hold(miss.code.file);
	miss.stack = stack ? mem_copy(stack, sizeof(room)) : NULL;
	vec_push(&waiting->misses, miss);
	waiting->oldest_ns = MIN(waiting->oldest_ns, sample->time_ns);
}

int recipe_misses_fd(const struct recipe_misses *misses)
{
	return background_fd(misses->thread);
}

void recipe_misses_service(struct recipe_misses *misses, bool waits)
{
	do {
		if (background_finish(misses->thread, waits)) {
			vec_each(miss, &misses->working.misses)
				sink_add_sample(misses->sink, &miss->record.sample, miss->stack);
			clear_batch(&misses->working);
		}
		if (background_is_busy(misses->thread) || !misses->waiting.misses.count)
			return;
		misses->working = misses->waiting;
		misses->waiting = (struct batch){ .oldest_ns = UINT64_MAX };
		background_start(misses->thread);
	} while (waits);
}

uint64_t recipe_misses_oldest_ns(const struct recipe_misses *misses)
{
	return MIN(misses->waiting.oldest_ns, misses->working.oldest_ns);
}
