#include "collect/recipe_misses.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "arch/host.h"
#include "collect/recipe_table.h"
#include "retrace.h"
#include "util/background.h"
#include "util/clock.h"
#include "util/log.h"

/* A page is looked up only once its address is known, so a backlog must not last. */
#define LONGEST_LEARNING_NS (500 * NS_PER_MS)

enum {
	MOST_WAITING = 4096,
	QUESTIONS_AT_ONCE = 80, /* a little more than wakes us */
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
	int epoll_fd;
	struct background *thread;
	bool is_awaited;      /* its end wakes the epoll descriptor */
	uint64_t patience_ns; /* the least of the misses since the last service */
	uint64_t last_came_ns;
	struct batch waiting, working; /* the second is the thread's while it is busy */
};

static void find_object(const struct recipe_sum *sum, uint64_t loaded, struct ring_record *record)
{
	struct sample *sample = &record->sample;
	struct object_access access =
		object_access_of(&record->rule, sum, record->registers, loaded, sample->address);

	for (size_t i = 0; i < record->object_count && sample_may_have_object(sample); i++) {
		if (record->objects[i].start != access.start)
			continue;
		sample->key.object = record->objects[i].place;
		sample->key.object.offset = access.offset;
	}
}

static enum script_outcome run_script(const struct sampler *sampler, struct ring_record *record)
{
	struct retrace retrace = { .is_blind = true };
	__u64 kept[KEPT_VALUES] = { 0 };

	for (uint32_t i = 0; i < SCRIPT_PARTS; i++) {
		const struct recipe *part = recipe_table_find(
			sampler, record->scope, script_part_key(record->script_key, i));
		enum script_outcome outcome = script_outcome_at(part, i);

		if (outcome != SCRIPT_RAN)
			return outcome;
		for (size_t at = 0; at < ACTIONS_IN_PART; at++)
			retrace_act(&retrace, kept, part->actions[at], record, 0, false);
		if (ends_script(part))
			break;
	}
	const struct way *way = retrace_finish(&retrace, &record->sample);

	if (way && way->field.has_base) {
		struct recipe_sum sum = way_sum(way);

		find_object(&sum, way->field.base, record);
	}
	return SCRIPT_RAN;
}

/* The memory that it would read has changed since. False if its script has to be asked for. */
static bool follow_recipe(struct sampler *sampler, const struct recipe *recipe,
			  struct ring_record *record, bool may_ask)
{
	struct sample *sample = &record->sample;
	enum script_outcome outcome =
		recipe->flags & RECIPE_HAS_SCRIPT ? run_script(sampler, record) : SCRIPT_NONE;

	if (outcome == SCRIPT_MISSING && may_ask)
		return false;
	if (outcome != SCRIPT_RAN) {
		sample_follow_recipe(sample, recipe, record->registers, NULL);
		find_object(&recipe->address, 0, record);
	}
	if (recipe->return_slot == abi_entry_return_slot(&host_ops.arch->isa.abi) &&
	    !(sample->key.flags & SAMPLE_HAS_STACK))
		key_guess_caller(&sample->key, recipe->return_slot, record->return_address,
				 sampler->bpf->bss->loader.task_size);
	if (!sample->key.page_miss) {
		sampler_look_up_page(sampler, record->task, sample);
		sample_check_estimate(sample);
	}
	return true;
}

/* Equal bytes elsewhere have a script, so BPF would ask for one here with every sample. */
static void note_lack_of_script(struct sampler *sampler, uint64_t code_hash,
				const struct ring_record *record)
{
	const struct recipe *known = recipe_table_find(sampler, record->scope, code_hash);
	struct keyed_recipe empty = { record->script_key, { .flags = RECIPE_FROM_WINDOW } };

	if (known && (known->flags & RECIPE_HAS_SCRIPT) &&
	    !recipe_table_find(sampler, record->scope, record->script_key))
		recipe_table_add(sampler, record->scope, &empty, 1);
}

static void use_answer(struct recipe_misses *misses, struct recipe_miss *miss,
		       const struct recipe_question *question)
{
	struct keyed_recipe keyed = { code_window_hash(&question->window), question->recipe };
	/* Its function was never tried, so the next sample asks again, and naming may retract. */
	bool is_makeshift = question->file != miss->code.file;

	if (!question->is_answered)
		return;
	is_makeshift |=
		(keyed.recipe.flags & RECIPE_FROM_WINDOW) && (keyed.recipe.flags & RECIPE_DOUBTFUL);
	keyed.recipe.is_spare = false;
	keyed.recipe.flags |= is_makeshift ? RECIPE_DOUBTFUL : 0;
	if (!is_makeshift &&
	    !((keyed.recipe.flags & RECIPE_FROM_WINDOW) &&
	      recipe_table_find(misses->sampler, miss->record.scope, keyed.code_hash)))
		recipe_table_add(misses->sampler, miss->record.scope, &keyed, 1);
	if (!is_makeshift)
		note_lack_of_script(misses->sampler, keyed.code_hash, &miss->record);
	follow_recipe(misses->sampler, &keyed.recipe, &miss->record, false);
}

/* Those in the scope of the first. Whatever is answered goes to that scope, and to no other. */
static void resolve_scope(struct recipe_misses *misses, struct recipe_miss *first, size_t count,
			  bool may_learn)
{
	struct recipe_question questions[QUESTIONS_AT_ONCE];
	struct recipe_miss *asked[QUESTIONS_AT_ONCE];
	recipe_list others = { 0 };
	size_t asked_count = 0;
	uint64_t scope = first->record.scope;

	for (struct recipe_miss *miss = first; miss < first + count; miss++) {
		const struct ring_record *record = &miss->record;

		if (record->scope != scope)
			continue;
		const struct recipe *known = recipe_table_find(misses->sampler, scope,
							       code_window_hash(&record->window));
		struct code_file *file = miss->code.file;

		if (known && follow_recipe(misses->sampler, known, &miss->record, true))
			continue;
		questions[asked_count] = (struct recipe_question){
			.file = may_learn || (file && file->kind == IMAGE_JIT) ? file : NULL,
			.offset = file ? miss->code.offset : record->sample.key.ip,
			.is_kernel = is_kernel_address(record->sample.key.ip),
			.window = record->window,
			.surroundings = &record->surroundings,
		};
		asked[asked_count++] = miss;
	}
	recipe_client_ask(misses->client, scope, questions, asked_count, misses->skid, &others);
	recipe_table_add(misses->sampler, scope, others.items, others.count);
	for (size_t i = 0; i < asked_count; i++)
		use_answer(misses, asked[i], &questions[i]);
	vec_free(&others);
}

static void resolve_some(struct recipe_misses *misses, struct recipe_miss *some, size_t count,
			 bool may_learn)
{
	for (size_t i = 0; i < count; i++) {
		size_t first = 0;

		while (some[first].record.scope != some[i].record.scope)
			first++;
		if (first == i)
			resolve_scope(misses, some + i, count - i, may_learn);
	}
}

static void resolve_batch(void *context)
{
	struct recipe_misses *misses = context;
	struct cpu_budget *budget = misses->sink->options->budget;
	uint64_t until_ns = now_ns() + LONGEST_LEARNING_NS, slowest_ns = 0;
	size_t count = misses->working.misses.count;

	for (size_t done = 0; done < count; done += QUESTIONS_AT_ONCE) {
		uint64_t start_ns = now_ns();
		/* The slowest call, such as the one that reads kallsyms, takes none of this time.
		 */
		bool may_learn = start_ns < until_ns + slowest_ns &&
				 cpu_budget_allows(budget, WORK_LEARNING, start_ns);

		resolve_some(misses, misses->working.misses.items + done,
			     MIN(count - done, QUESTIONS_AT_ONCE), may_learn);
		uint64_t took_ns = now_ns() - start_ns;

		slowest_ns = MAX(slowest_ns, took_ns);
		if (may_learn)
			cpu_budget_charge(budget, WORK_LEARNING, start_ns + took_ns, took_ns);
	}
}

int recipe_misses_create(struct sink *sink, struct recipe_client *client, enum skid skid,
			 int epoll_fd, struct recipe_misses **result)
{
	struct recipe_misses *misses =
		mem_new(struct recipe_misses, sink->sampler, client, skid, sink, epoll_fd,
			.patience_ns = UINT64_MAX, .waiting.oldest_ns = UINT64_MAX,
			.working.oldest_ns = UINT64_MAX);
	int error = background_create(resolve_batch, misses, &misses->thread);

	if (!error && epoll_ctl(epoll_fd, EPOLL_CTL_ADD, background_fd(misses->thread),
				&(struct epoll_event){ 0 }))
		error = fail(-errno, "cannot watch a thread: %s.", strerror(errno));
	if (error)
		recipe_misses_destroy(misses);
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

void recipe_misses_add(struct recipe_misses *misses, const struct ring_record *record,
		       const struct stack *stack)
{
	struct batch *waiting = &misses->waiting;
	struct tracker *tracker = misses->sink->tracker;
	struct recipe_miss miss = { .record = *record };
	struct sample *sample = &miss.record.sample;

	sample->key.page_miss = PAGE_MISS_NO_RECIPE;
	misses->patience_ns = MIN(misses->patience_ns, record->patience_ns);
	if (waiting->misses.count == MOST_WAITING) {
		sink_add_sample(misses->sink, sample, stack);
		return;
	}
	miss.code =
		tracker_code(tracker, tracker_process(tracker, sample->key.pid, sample->time_ns),
			     sample->key.ip, sample->time_ns);
	code_file_hold(miss.code.file);
	miss.stack = stack ? mem_copy(stack, sizeof(*stack)) : NULL;
	vec_push(&waiting->misses, miss);
	waiting->oldest_ns = MIN(waiting->oldest_ns, sample->time_ns);
}

/* Misses come in runs. BPF need not wake us for those that can wait for this look. */
static void plan_look(struct recipe_misses *misses, uint64_t looked_ns)
{
	volatile __u64 *next_look_ns = &misses->sampler->bpf->bss->next_look_ns;
	uint64_t now = now_ns(), due_ns = recipe_misses_next_look_ns(misses);

	if (due_ns <= looked_ns)
		due_ns = UINT64_MAX;
	if (misses->patience_ns != UINT64_MAX) {
		/* Where they are rarer than this, a look would most often find none. */
		if (now - misses->last_came_ns < 2 * misses->patience_ns)
			due_ns = MIN(due_ns, now + misses->patience_ns);
		misses->last_came_ns = now;
	}
	*next_look_ns = due_ns == UINT64_MAX ? 0 : due_ns;
	misses->patience_ns = UINT64_MAX;
}

uint64_t recipe_misses_next_look_ns(const struct recipe_misses *misses)
{
	return misses->sampler->bpf->bss->next_look_ns ?: UINT64_MAX;
}

/* What the thread has finished can be counted at any time, so its end seldom needs a wake-up. */
static void await_thread(struct recipe_misses *misses, bool is_awaited)
{
	if (is_awaited != misses->is_awaited)
		epoll_ctl(misses->epoll_fd, EPOLL_CTL_MOD, background_fd(misses->thread),
			  &(struct epoll_event){ .events = is_awaited ? EPOLLIN : 0 });
	misses->is_awaited = is_awaited;
}

void recipe_misses_service(struct recipe_misses *misses, uint64_t looked_ns, bool waits)
{
	plan_look(misses, looked_ns);
	do {
		if (background_finish(misses->thread, waits)) {
			vec_each(miss, &misses->working.misses)
				sink_add_sample(misses->sink, &miss->record.sample, miss->stack);
			clear_batch(&misses->working);
		}
		if (background_is_busy(misses->thread) || !misses->waiting.misses.count)
			break;
		misses->working = misses->waiting;
		misses->waiting = (struct batch){ .oldest_ns = UINT64_MAX };
		background_start(misses->thread);
	} while (waits);
	await_thread(misses, misses->waiting.misses.count);
}

uint64_t recipe_misses_oldest_ns(const struct recipe_misses *misses)
{
	return MIN(misses->waiting.oldest_ns, misses->working.oldest_ns);
}
