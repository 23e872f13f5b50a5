#include "source/spe_ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static void *map_at(int fd, size_t offset, size_t bytes)
{
	/* Being writable tells the kernel not to overwrite what we have yet to read. */
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

	return memory == MAP_FAILED ? NULL : memory;
}

/* The kernel refuses more locked memory with EPERM, which would read as a matter of privilege. */
static int map_error(void)
{
	return errno == EPERM ? -ENOMEM : -errno;
}

int spe_ring_map(struct spe_ring *ring, int fd, size_t data_bytes, size_t trace_bytes)
{
	size_t page_bytes = getpagesize();
	struct perf_event_mmap_page *control = map_at(fd, 0, page_bytes + data_bytes);

	if (!control)
		return map_error();
	control->aux_offset = page_bytes + data_bytes;
	control->aux_size = trace_bytes;
	const uint8_t *trace = map_at(fd, control->aux_offset, trace_bytes);
	int error = trace ? 0 : map_error();

	if (trace)
		*ring = (struct spe_ring){ control, (uint8_t *)control + page_bytes, trace };
	else
		munmap(control, page_bytes + data_bytes);
	return error;
}

void spe_ring_unmap(struct spe_ring *ring)
{
	if (!ring->control)
		return;
	munmap((void *)ring->trace, ring->control->aux_size);
	munmap(ring->control, ring->control->aux_offset);
	*ring = (struct spe_ring){ 0 };
}

/* A straight copy of what lies between `*tail` and `head`, which is then given back. */
static struct cursor consume(const uint8_t *buffer, uint64_t buffer_bytes, __u64 *tail,
			     uint64_t head)
{
	size_t count = head - *tail < buffer_bytes ? head - *tail : buffer_bytes;
	size_t start = (head - count) % buffer_bytes;
	size_t first = count < buffer_bytes - start ? count : buffer_bytes - start;
	uint8_t *copy = mem_resize(NULL, count + 1, 1);

	memcpy(copy, buffer + start, first);
	memcpy(copy + first, buffer, count - first);
	__atomic_store_n(tail, head, __ATOMIC_RELEASE);
	return (struct cursor){ .at = copy, .left = count };
}

static struct counter_clock clock_of(const volatile struct perf_event_mmap_page *control)
{
	struct counter_clock clock;
	uint32_t sequence;

	do {
		sequence = control->lock;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		clock = (struct counter_clock){
			.multiplier = control->cap_user_time_zero ? control->time_mult : 0,
			.shift = control->time_shift,
			.zero_ns = control->time_zero,
			.base_ticks = control->time_cycles,
			.mask = control->time_mask,
			.wraps = control->cap_user_time_short,
		};
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (control->lock != sequence);
	return clock;
}

static void take_record(const struct perf_event_header *header, struct cursor body,
			struct schedule *schedule, struct spe_reading *reading)
{
	static const struct perf_event_attr attr = { .sample_type = SPE_RING_SAMPLE_TYPE,
						     .sample_id_all = 1 };
	struct perf_sample trailer;
	struct thread_id thread;

	if (!perf_trailer_parse(&attr, body, &trailer))
		return;

	if (thread_of_turn(header->type, header->misc, body, &trailer, &thread)) {
		schedule_add_turn(schedule, reading->cpu,
				  (struct cpu_turn){ trailer.time_ns, thread });

	} else if (header->type == PERF_RECORD_LOST) {
		/* Turns are missing from the last one that we know up to the next. */
		schedule_end_turn(schedule, reading->cpu);
	} else if (header->type == PERF_RECORD_AUX) {
		reading->stop_record_ns = trailer.time_ns;
		cursor_slice(&body, 2, sizeof(uint64_t)); /* offset and size */
		reading->gaps += !!(cursor_u64(&body) & PERF_AUX_FLAG_TRUNCATED);
	}
}

static void take_records(struct cursor records, struct schedule *schedule,
			 struct spe_reading *reading)
{
	struct perf_event_header header;

	while (records.left >= sizeof(header)) {
		memcpy(&header, cursor_take(&records, sizeof(header)), sizeof(header));
		take_record(&header, cursor_slice(&records, header.size - sizeof(header), 1),
			    schedule, reading);
	}
}

static void take_access(const struct spe_record *record, const struct counter_clock *clock,
			const struct schedule *schedule, struct spe_reading *reading)
{
	struct sample sample = spe_sample(record, reading->midr, reading->period);
	uint64_t perf_ns = counter_clock_ns(clock, record->timestamp);
	struct thread_id thread;

	if (!record->timestamp || !clock->multiplier ||
	    !schedule_running(schedule, reading->cpu, perf_ns, &thread) ||
	    thread.pid == UNKNOWN_THREAD) {
		reading->lost_samples++;
		return;
	}
	sample.time_ns = reading->stopped_ns - (reading->stop_record_ns - perf_ns);
	sample.key.pid = thread.pid;
	sample.tid = thread.tid;
	sample.cpu = reading->cpu;
	reading->visit(reading->context, &sample);
}

bool spe_ring_is_filling(const struct spe_ring *ring)
{
	const volatile struct perf_event_mmap_page *control = ring->control;

	return control->aux_head - control->aux_tail >= control->aux_size / 4 ||
	       control->data_head - control->data_tail >= control->data_size / 4;
}

void spe_ring_read(struct spe_ring *ring, struct schedule *schedule, struct spe_reading *reading)
{
	struct perf_event_mmap_page *control = ring->control;

	uint64_t trace_head = __atomic_load_n(&control->aux_head, __ATOMIC_ACQUIRE);
	uint64_t data_head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	struct cursor records =
		consume(ring->data, control->data_size, &control->data_tail, data_head);
	struct cursor trace =
		consume(ring->trace, control->aux_size, &control->aux_tail, trace_head);
	struct spe_cursor cursor = { .bytes = trace.at, .size = trace.left };
	struct counter_clock clock = clock_of(control);
	struct spe_record record;

	take_records(records, schedule, reading);
	while (spe_next(&cursor, &record))
		if (record.is_access)
			take_access(&record, &clock, schedule, reading);
	reading->lost_samples += cursor.damaged_records;
	schedule_forget(schedule, reading->cpu);
	free((void *)records.at);
	free((void *)trace.at);
}
