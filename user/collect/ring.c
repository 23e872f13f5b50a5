#include "collect/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "symbolize/runtime_watch.h"
#include "util/clock.h"
#include "util/log.h"

enum {
	/* Records are handled in batches, between which announcements are read again. */
	RECORD_BATCH = 512,
};

/* BPF has counted it, so it adds no sample. */
static void pass_on_sample(struct sink *sink, const struct sample *sample)
{
	struct count_value value = { .first_ns = sample->time_ns,
				     .low_address = sample->address,
				     .high_address = sample->address,
				     .code_check = sample->code_check };

	sink->options->on_sample(sink->options->context, sample,
				 sink_add_count(sink, &sample->key, &value));
}

static void meet_process(struct ring_reader *ring, const struct ring_record *record)
{
	const struct sample *sample = &record->sample;
	struct tracker *tracker = ring->sink->tracker;

	following_meet(&ring->events->following, tracker,
		       &(struct first_sight){ sample->key.pid, sample->key.instance, record->comm,
					      sample->key.cgroup_id, sample->time_ns,
					      record->process });
	const struct process *process = tracker_process(tracker, sample->key.pid, sample->time_ns);

	/* It has no heap yet, and its next sample will tell where that is. */
	if (record->process.is_in_exec)
		ring_await_process(ring->sink->sampler, process);
	runtime_watch_notice(ring->sink->runtimes, process);
}

static void handle_record(struct ring_reader *ring, const struct ring_record *record)
{
	const struct sample *sample = &record->sample;
	struct stack stack;

	if (record->kind == RING_PROCESS)
		meet_process(ring, record);
	else if (record->kind == RING_MISS)
		recipe_misses_add(
			ring->misses, record,
			sink_find_stack(ring->sink, &sample->key, sample->time_ns, &stack));
	else if (record->kind == RING_SAMPLE)
		pass_on_sample(ring->sink, sample);
	else if (record->kind == RING_FILLING)
		ring->filling_ns = MAX(ring->filling_ns, sample->time_ns);
}

static int take_record(void *context, void *data, size_t bytes)
{
	struct ring_reader *ring = context;
	struct ring_record record = { 0 };

	memcpy(&record, data, bytes < sizeof(record) ? bytes : sizeof(record));
	/* Its place in the batch keeps only its time. */
	if (record.kind == RING_STACK) {
		stack_misses_add(ring->stacks, data);
		record.sample = ((const struct stack_miss *)data)->record.sample;
	}
	vec_push(&ring->records, record);
	return ring->records.count < RECORD_BATCH ? 0 : -EAGAIN;
}

void ring_handle(struct ring_reader *ring)
{
	uint64_t start_ns = now_ns();
	bool more = true;

	while (more) {
		more = ring_buffer__consume(ring->buffer) == -EAGAIN;
		/* In this order, the tracker knows of all that happened before each record. */
		following_announce(&ring->events->following, ring->sink->tracker);
		vec_each(record, &ring->records)
			handle_record(ring, record);
		/* BPF may write faster than we read. */
		more = more && ring->records.items[RECORD_BATCH - 1].sample.time_ns < start_ns;
		ring->records.count = 0;
	}
}

/* BPF announces an instance that its slot does not hold. */
void ring_await_process(void *sampler, const struct process *process)
{
	struct process_slot *slot =
		&((struct sampler *)sampler)->processes[process->pid % PROCESS_SLOTS];

	if (slot->pid == process->pid)
		slot->instance = ~process->instance;
}

int ring_open(struct ring_reader *ring)
{
	int fd = bpf_map__fd(ring->sink->sampler->bpf->maps.ring);

	ring->buffer = ring_buffer__new(fd, take_record, ring, NULL);
	if (!ring->buffer || epoll_ctl(ring->events->epoll_fd, EPOLL_CTL_ADD, fd,
				       &(struct epoll_event){ .events = EPOLLIN }))
		return fail(
			-errno,
			"cannot map the BPF ring buffer: %s. Raise `ulimit -v` and `ulimit -n`.",
			strerror(errno));
	return 0;
}

void ring_close(struct ring_reader *ring)
{
	ring_buffer__free(ring->buffer);
	vec_free(&ring->records);
}
