/* What BPF sends up the ring: new processes, and the few samples that it cannot count alone. */
#include "collect/collector_internal.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "collect/machine.h"
#include "collect/recipe_table.h"
#include "insn/recipes.h"
#include "util/clock.h"
#include "util/log.h"

#define SHORTEST_EARLY_DRAIN_NS (50 * NS_PER_MS)
/* Sampling goes on while we wait for the worker, so a backlog must not put off the run's end. */
#define LONGEST_LEARNING_NS (500 * NS_PER_MS)

enum {
	/* Notices are handled in batches, between which announcements are read again. */
	NOTICE_BATCH = 512,
};

static void learn_function(struct collector *collector, const struct sample *sample)
{
	struct process *process =
		tracker_process(collector->tracker, sample->key.pid, sample->time_ns);
	struct code_place place =
		tracker_code(collector->tracker, process, sample->key.ip, sample->time_ns);
	recipe_list recipes = { 0 };

	if (!place.file || place.file->kind == CODE_JIT)
		return;
	struct code_file file = code_file_of(place.file);

	symbolizer_recipes(collector->symbolizer, &file, place.offset,
			   collector->skid == SKID_NONE ? SITE_EXACT : SITE_TIMER, &recipes);
	recipe_table_add(&collector->sampler, recipes.items, recipes.count);
	vec_free(&recipes);
}

/* The slowest call, such as the one that reads kallsyms, does not use up the others' time. */
static void excuse_slowest(struct collector *collector, uint64_t took_ns)
{
	if (took_ns <= collector->slowest_learning_ns)
		return;
	collector->learn_until_ns += took_ns - collector->slowest_learning_ns;
	collector->slowest_learning_ns = took_ns;
}

static struct recipe recipe_for(struct collector *collector, const struct notice *miss)
{
	struct keyed_recipe alone = { .code_hash = code_window_hash(&miss->window) };
	uint64_t start_ns = now_ns();
	bool has_time = start_ns < collector->learn_until_ns;

	if (has_time && !recipe_table_find(&collector->sampler, alone.code_hash)) {
		learn_function(collector, &miss->sample);
		excuse_slowest(collector, now_ns() - start_ns);
	}
	const struct recipe *known = recipe_table_find(&collector->sampler, alone.code_hash);

	if (known)
		return *known;
	alone.recipe = recipe_from_window(machine_arch(), collector->skid, &miss->window,
					  miss->sample.key.ip);
	alone.recipe.flags |= RECIPE_FROM_WINDOW;
	/* Otherwise the next sample there asks again. */
	if (has_time)
		recipe_table_add(&collector->sampler, &alone, 1);
	return alone.recipe;
}

/* BPF leaves a gap at the top of a user stack for `leaf_caller`, which may be 0. */
static void count_with_caller(struct collector *collector, const struct sample *sample,
			      uint64_t leaf_caller)
{
	struct stack stack;
	struct count_details details = count_details_of(collector, &sample->key, &stack);

	if (leaf_caller && !(sample->key.flags & SAMPLE_IN_KERNEL))
		stack.callers[0] = leaf_caller;
	uint32_t id = tally_add_sample(collector->tally, sample, &details);

	tally_run(collector->tally)->taken++;
	if (collector->options->on_sample)
		collector->options->on_sample(collector->options->context, sample, id);
}

void count_in_loader(struct collector *collector, const struct sample *sample)
{
	count_with_caller(collector, sample, 0);
}

static void count_miss(struct collector *collector, const struct notice *miss)
{
	struct recipe recipe = recipe_for(collector, miss);
	struct sample sample = miss->sample;
	uint64_t caller = recipe.flags & RECIPE_FRAMELESS ? miss->return_address : 0;

	/* The memory that an indirect recipe reads has changed since. */
	sample.key.page_miss =
		recipe.flags & RECIPE_INDIRECT ? PAGE_MISS_ADDRESS_OVERWRITTEN : recipe.page_miss;
	sample.key.op = recipe.op;
	if (!(sample.key.flags & SAMPLE_HAS_STACK))
		sample.key.caller = caller;
	if (!sample.key.page_miss) {
		sample_take_address(&sample, &recipe,
				    recipe_sum_value(&recipe.address, miss->registers),
				    miss->registers);
		sampler_look_up_page(&collector->sampler, miss->task, &sample);
		sample_check_estimate(&sample);
	}
	count_with_caller(collector, &sample, caller);
}

/* BPF has counted it, so it adds no sample. */
static void pass_on_sample(struct collector *collector, const struct sample *sample)
{
	struct count_value value = { .first_ns = sample->time_ns,
				     .low_address = sample->address,
				     .high_address = sample->address };
	struct stack stack;
	struct count_details details = count_details_of(collector, &sample->key, &stack);

	collector->options->on_sample(collector->options->context, sample,
				      tally_add(collector->tally, &sample->key, &value, &details));
}

static void handle_notice(struct collector *collector, const struct notice *notice)
{
	const struct sample *sample = &notice->sample;
	uint64_t soonest_ns = collector->last_drain_ns + SHORTEST_EARLY_DRAIN_NS;

	if (notice->kind == NOTICE_PROCESS)
		tracker_meet(collector->tracker,
			     &(struct first_sight){ sample->key.pid, sample->key.instance,
						    notice->comm, sample->key.cgroup_id,
						    sample->time_ns });
	else if (notice->kind == NOTICE_MISS)
		count_miss(collector, notice);
	else if (notice->kind == NOTICE_SAMPLE)
		pass_on_sample(collector, sample);
	else if (sample->time_ns > collector->last_drain_ns &&
		 soonest_ns < collector->next_drain_ns)
		collector->next_drain_ns = soonest_ns;
}

static int take_notice(void *context, void *data, size_t bytes)
{
	struct collector *collector = context;
	struct notice notice = { 0 };

	memcpy(&notice, data, bytes < sizeof(notice) ? bytes : sizeof(notice));
	vec_push(&collector->notices, notice);
	return collector->notices.count < NOTICE_BATCH ? 0 : -EAGAIN;
}

void notices_handle(struct collector *collector)
{
	uint64_t start_ns = now_ns();
	bool more = true;

	collector->learn_until_ns = start_ns + LONGEST_LEARNING_NS;
	collector->slowest_learning_ns = 0;
	while (more) {
		more = ring_buffer__consume(collector->ring) == -EAGAIN;
		/* In this order, the tracker knows of all that happened before each notice. */
		machine_events_announce(&collector->events, collector->tracker);
		vec_each(notice, &collector->notices)
			handle_notice(collector, notice);
		/* BPF may write faster than we read. */
		more = more && collector->notices.items[NOTICE_BATCH - 1].sample.time_ns < start_ns;
		collector->notices.count = 0;
	}
}

/* BPF announces an instance that its slot does not hold. */
void notices_await_process(void *sampler, const struct process *process)
{
	struct process_slot *slot =
		&((struct sampler *)sampler)->processes[process->pid % PROCESS_SLOTS];

	if (slot->pid == process->pid)
		slot->instance = ~process->instance;
}

int notices_open(struct collector *collector)
{
	int fd = bpf_map__fd(collector->sampler.bpf->maps.notices);

	collector->ring = ring_buffer__new(fd, take_notice, collector, NULL);
	if (!collector->ring || epoll_ctl(collector->events.epoll_fd, EPOLL_CTL_ADD, fd,
					  &(struct epoll_event){ .events = EPOLLIN }))
		return fail(
			-errno,
			"cannot map the BPF ring buffer: %s. Raise `ulimit -v` and `ulimit -n`.",
			strerror(errno));
	return 0;
}
