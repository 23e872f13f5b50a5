/* What BPF sends up the ring: new processes, and the few samples that it cannot count alone. */
#include "collect/collector_internal.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "util/clock.h"
#include "util/log.h"

#define SHORTEST_EARLY_DRAIN_NS (50 * NS_PER_MS)

enum {
	/* Records are handled in batches, between which announcements are read again. */
	RECORD_BATCH = 512,
};

/* BPF leaves a gap at the top of a user stack for `leaf_caller`, which may be 0. */
static void count_with_caller(struct collector *collector, const struct sample *sample,
			      struct stack *stack, uint64_t leaf_caller)
{
	struct count_details details = count_details_of(&sample->key, stack);

	if (stack && leaf_caller && !(sample->key.flags & SAMPLE_IN_KERNEL))
		stack->callers[0] = leaf_caller;
	uint32_t id = tally_add_sample(collector->tally, sample, &details);

	tally_run(collector->tally)->taken++;
	if (collector->options->on_sample)
		collector->options->on_sample(collector->options->context, sample, id);
}

void count_in_loader(struct collector *collector, const struct sample *sample)
{
	struct stack stack;

	count_with_caller(collector, sample, find_stack(collector, &sample->key, &stack), 0);
}

void count_recipe_miss(void *collector, const struct recipe_miss *miss)
{
	count_with_caller(collector, &miss->record.sample, miss->stack, miss->leaf_caller);
}

/* Its stack is copied now, since a drain may empty that map before its turn comes. */
static void queue_miss(struct collector *collector, const struct ring_record *record)
{
	const struct sample *sample = &record->sample;
	struct process *process =
		tracker_process(collector->tracker, sample->key.pid, sample->time_ns);
	struct recipe_miss miss = {
		.record = *record,
		.code = tracker_code(collector->tracker, process, sample->key.ip, sample->time_ns),
	};
	struct stack stack;

	code_file_hold(miss.code.file);
	if (find_stack(collector, &sample->key, &stack))
		miss.stack = memcpy(mem_alloc(1, sizeof(stack)), &stack, sizeof(stack));
	recipe_misses_add(collector->misses, &miss);
}

/* BPF has counted it, so it adds no sample. */
static void pass_on_sample(struct collector *collector, const struct sample *sample)
{
	struct count_value value = { .first_ns = sample->time_ns,
				     .low_address = sample->address,
				     .high_address = sample->address };
	struct stack stack;
	struct count_details details =
		count_details_of(&sample->key, find_stack(collector, &sample->key, &stack));

	collector->options->on_sample(collector->options->context, sample,
				      tally_add(collector->tally, &sample->key, &value, &details));
}

static void handle_record(struct collector *collector, const struct ring_record *record)
{
	const struct sample *sample = &record->sample;
	uint64_t soonest_ns = collector->last_drain_ns + SHORTEST_EARLY_DRAIN_NS;

	if (record->kind == RING_PROCESS)
		tracker_meet(collector->tracker,
			     &(struct first_sight){ sample->key.pid, sample->key.instance,
						    record->comm, sample->key.cgroup_id,
						    sample->time_ns });
	else if (record->kind == RING_MISS)
		queue_miss(collector, record);
	else if (record->kind == RING_SAMPLE)
		pass_on_sample(collector, sample);
	else if (sample->time_ns > collector->last_drain_ns &&
		 soonest_ns < collector->next_drain_ns)
		collector->next_drain_ns = soonest_ns;
}

static int take_record(void *context, void *data, size_t bytes)
{
	struct collector *collector = context;
	struct ring_record record = { 0 };

	memcpy(&record, data, bytes < sizeof(record) ? bytes : sizeof(record));
	vec_push(&collector->records, record);
	return collector->records.count < RECORD_BATCH ? 0 : -EAGAIN;
}

void ring_handle(struct collector *collector)
{
	uint64_t start_ns = now_ns();
	bool more = true;

	while (more) {
		more = ring_buffer__consume(collector->ring) == -EAGAIN;
		/* In this order, the tracker knows of all that happened before each record. */
		machine_events_announce(&collector->events, collector->tracker);
		vec_each(record, &collector->records)
			handle_record(collector, record);
		/* BPF may write faster than we read. */
		more = more && collector->records.items[RECORD_BATCH - 1].sample.time_ns < start_ns;
		collector->records.count = 0;
	}
	if (collector->misses)
		recipe_misses_service(collector->misses, collector->stop_ns);
}

/* BPF announces an instance that its slot does not hold. */
void ring_await_process(void *sampler, const struct process *process)
{
	struct process_slot *slot =
		&((struct sampler *)sampler)->processes[process->pid % PROCESS_SLOTS];

	if (slot->pid == process->pid)
		slot->instance = ~process->instance;
}

int ring_open(struct collector *collector)
{
	int fd = bpf_map__fd(collector->sampler.bpf->maps.ring);

	collector->ring = ring_buffer__new(fd, take_record, collector, NULL);
	if (!collector->ring || epoll_ctl(collector->events.epoll_fd, EPOLL_CTL_ADD, fd,
					  &(struct epoll_event){ .events = EPOLLIN }))
		return fail(
			-errno,
			"cannot map the BPF ring buffer: %s. Raise `ulimit -v` and `ulimit -n`.",
			strerror(errno));
	return 0;
}
