#include "collect/stack_misses.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "collect/unwind_tables.h"
#include "unwind_step.h"
#include "util/background.h"
#include "util/clock.h"
#include "util/log.h"

enum {
	MOST_WAITING_BYTES = 16 << 20,
	/* For one frame. The worker may have been killed, or the rule evicted at once. */
	MOST_ASKINGS = 3,
};

struct waiting_stack {
	struct stack_miss *miss;
	uint64_t asked_place; /* of the rule that it waits for; 0 before its first walk */
	unsigned int askings;
	bool may_wait;
};

typedef VEC(struct unwind_question) question_list; /* each holds a reference to its file */

struct stack_misses {
	struct sink *sink;
	struct recipe_misses *recipes;
	struct unwind_client *client;
	struct background *thread;
	VEC(struct waiting_stack) waiting;
	size_t waiting_bytes;
	question_list questions; /* the thread's while it is busy */
};

static __u64 stack_word(const void *source, __u64 address)
{
	const struct stack_miss *miss = source;
	uint64_t offset = address - miss->copy_start, word = 0;

	if (offset < miss->copy_bytes && miss->copy_bytes - offset >= sizeof(word))
		memcpy(&word, miss->copy + offset, sizeof(word));
	return word;
}

static int by_file_and_offset(const void *left, const void *right)
{
	const struct unwind_question *a = left, *b = right;

	return compare_numbers(a->file->id, b->file->id) ?: compare_numbers(a->offset, b->offset);
}

static void ask_worker(void *context)
{
	struct stack_misses *misses = context;
	struct cpu_budget *budget = misses->sink->options->budget;

	if (!cpu_budget_allows(budget, WORK_UNWINDING, now_ns()))
		return;
	struct worker_link *worker = &misses->client->worker;
	uint64_t before_ns = worker_link_job_cpu_ns(worker);

	vec_sort(&misses->questions, by_file_and_offset);
	unwind_client_ask(misses->client, misses->questions.items, misses->questions.count);
	cpu_budget_charge(budget, WORK_UNWINDING, now_ns(),
			  MAX(worker_link_job_cpu_ns(worker), before_ns) - before_ns);
}

static void take_answers(struct stack_misses *misses)
{
	vec_each(question, &misses->questions) {
		struct code_place code = { question->file, question->offset };

		if (question->is_answered)
			unwind_tables_add_rule(misses->sink->sampler, unwind_place_of(code),
					       question->rule);
		code_file_release(question->file);
	}
	vec_free(&misses->questions);
}

int stack_misses_create(struct sink *sink, struct recipe_misses *recipes,
			struct unwind_client *client, int epoll_fd, struct stack_misses **result)
{
	struct stack_misses *misses =
		mem_new(struct stack_misses, .sink = sink, .recipes = recipes, .client = client);
	int error = background_create(ask_worker, misses, &misses->thread);

	if (!error && epoll_ctl(epoll_fd, EPOLL_CTL_ADD, background_fd(misses->thread),
				&(struct epoll_event){ .events = EPOLLIN }))
		error = fail(-errno, "cannot watch a thread: %s.", strerror(errno));
	if (error)
		stack_misses_destroy(misses);
	*result = error ? NULL : misses;
	return error;
}

void stack_misses_destroy(struct stack_misses *misses)
{
	if (!misses)
		return;
	background_destroy(misses->thread);
	take_answers(misses);
	vec_each(stack, &misses->waiting)
		free(stack->miss);
	vec_free(&misses->waiting);
	free(misses);
}

static size_t bytes_of(const struct stack_miss *miss)
{
	return sizeof(*miss) + miss->copy_bytes;
}

void stack_misses_add(struct stack_misses *misses, const struct stack_miss *miss)
{
	vec_push(&misses->waiting, { .miss = mem_copy(miss, bytes_of(miss)),
				     .may_wait = misses->waiting_bytes < MOST_WAITING_BYTES });
	misses->waiting_bytes += bytes_of(miss);
}

/* Finds the code of the walk's frame, and tells BPF of its mapping. */
static struct code_place find_code(struct sink *sink, const struct stack_miss *miss)
{
	const struct sample *sample = &miss->record.sample;
	struct process *process = tracker_process(sink->tracker, sample->key.pid, sample->time_ns);
	uint64_t address = miss->walk.address;

	if (is_kernel_address(address))
		return (struct code_place){ 0 };
	const struct area *found = tracker_area(sink->tracker, process, address, sample->time_ns);
	struct area bounds = { .start = found ? found->start : 0, .end = found ? found->end : 0 };
	struct code_place code = tracker_code(sink->tracker, process, address, sample->time_ns);

	if (code.file && found)
		unwind_tables_add_code(sink->sampler, sample->key.pid, miss->walk.owner, &bounds,
				       unwind_bias_of(code, address));
	return code;
}

/* With WALK_LACKS_RULE, `code` is where. */
static enum walk_state walk_on(struct sink *sink, struct stack_miss *miss, struct code_place *code)
{
	enum walk_state state = WALK_GOES_ON;

	while (state == WALK_GOES_ON) {
		*code = find_code(sink, miss);
		if (!code->file ||
		    !walk_note_frame(&miss->walk, unwind_bias_of(*code, miss->walk.address)))
			return WALK_CUT;
		uint64_t place = unwind_place_of(*code);
		const struct unwind_rule *rule =
			place ? unwind_tables_find_rule(sink->sampler, place) : NULL;

		state = place && !rule ? WALK_LACKS_RULE : walk_step(&miss->walk, rule, miss);
	}
	return state;
}

static void pass_on(struct stack_misses *misses, struct stack_miss *miss, enum walk_state state)
{
	struct ring_record *record = &miss->record;
	struct count_key *key = &record->sample.key;
	struct stack *stack = &miss->walk.stack;

	if (state != WALK_ENDED)
		walk_give_up(&miss->walk, key);
	else
		key->return_slot = RETURN_SLOT_NONE;
	unwind_tables_check(misses->sink->sampler, misses->sink->tracker, key,
			    record->sample.time_ns, stack);
	key->flags |= SAMPLE_HAS_STACK;
	if (record->kind == RING_MISS)
		recipe_misses_add(misses->recipes, record, stack);
	else
		sink_add_sample(misses->sink, &record->sample, stack);
	misses->waiting_bytes -= bytes_of(miss);
	free(miss);
}

/* False once the sample has been passed on. `asked` has the places of the next questions. */
static bool advance(struct stack_misses *misses, struct waiting_stack *stack, struct table *asked)
{
	struct code_place code;
	bool is_new;

	if (!asked && stack->asked_place)
		return true;
	enum walk_state state = walk_on(misses->sink, stack->miss, &code);
	uint64_t place = state == WALK_LACKS_RULE ? unwind_place_of(code) : 0;

	stack->askings = (place == stack->asked_place ? stack->askings : 0) + !!asked;
	stack->asked_place = place;
	if (!place || !stack->may_wait || stack->askings > MOST_ASKINGS) {
		pass_on(misses, stack->miss, state);
		return false;
	}
	if (asked && table_put(asked, &place, &is_new) && is_new)
		vec_push(&misses->questions,
			 { .file = code_file_hold(code.file), .offset = code.offset });
	return true;
}

void stack_misses_service(struct stack_misses *misses, bool waits)
{
	do {
		scoped(table_clear) struct table asked = TABLE_SET(uint64_t);
		size_t kept = 0;

		if (background_finish(misses->thread, waits))
			take_answers(misses);
		bool may_ask = !background_is_busy(misses->thread);

		vec_each(stack, &misses->waiting)
			if (advance(misses, stack, may_ask ? &asked : NULL))
				misses->waiting.items[kept++] = *stack;
		misses->waiting.count = kept;
		if (asked.count)
			background_start(misses->thread);
	} while (waits && background_is_busy(misses->thread));
}

uint64_t stack_misses_oldest_ns(const struct stack_misses *misses)
{
	return misses && misses->waiting.count ? misses->waiting.items->miss->record.sample.time_ns
					       : UINT64_MAX;
}
