#include "collect/announcements.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "process/procfs.h"
#include "source/events.h"

enum {
	RING_BYTES = 256 << 10,
	ALL_RINGS_BYTES = 32 << 20,
};

struct mmap_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	uint32_t protection, flags;
	char name[];
};

struct comm_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	char comm[];
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct lost_record {
	struct perf_event_header header;
	uint64_t id, count;
};

static int open_ring(struct announcement_ring *ring, int cpu, size_t bytes)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.mmap_data = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = bytes / 4,
	};
	int fd = event_open(&attr, cpu, -1);

	if (fd < 0)
		return fd;
	void *memory = mmap(NULL, bytes + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED) {
		close(fd);
		return -ENOMEM;
	}
	*ring = (struct announcement_ring){ fd, memory, bytes + getpagesize() };
	return 0;
}

int announcement_ring_open(struct announcement_ring *ring, int cpu, unsigned int cpu_count)
{
	size_t bytes = RING_BYTES;
	int error;

	while (bytes * cpu_count > ALL_RINGS_BYTES && bytes > (size_t)getpagesize())
		bytes /= 2;
	/* The allowance of locked memory is shared with this user's other profilers. */
	while ((error = open_ring(ring, cpu, bytes)) == -ENOMEM && bytes > (size_t)getpagesize())
		bytes /= 2;
	return error;
}

void announcement_ring_close(struct announcement_ring *ring)
{
	if (!ring->control)
		return;
	munmap(ring->control, ring->mapped_bytes);
	close(ring->fd);
	*ring = (struct announcement_ring){ 0 };
}

static void copy_from_ring(const struct perf_event_mmap_page *control, uint64_t position, void *out,
			   size_t count)
{
	const char *data = (const char *)control + control->data_offset;
	size_t start = position % control->data_size, to_end = control->data_size - start;
	size_t first = count < to_end ? count : to_end;

	memcpy(out, data + start, first);
	memcpy((char *)out + first, data, count - first);
}

void announcements_take(struct announcements *announcements, struct announcement_ring *ring)
{
	if (!ring->control)
		return;
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;

	for (uint64_t tail = ring->control->data_tail; tail < head; tail += header.size) {
		struct announcement taken = { .order = announcements->taken++ };

		copy_from_ring(ring->control, tail, &header, sizeof(header));
		taken.record = mem_alloc(1, header.size);
		copy_from_ring(ring->control, tail, taken.record, header.size);
		memcpy(&taken.time_ns, (char *)taken.record + header.size - sizeof(uint64_t),
		       sizeof(uint64_t));
		vec_push(&announcements->waiting, taken);
	}
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}

static void apply_mmap(struct tracker *tracker, struct mmap_record *record, uint64_t time_ns)
{
	struct area area = {
		.start = record->start,
		.end = record->start + record->length,
		.file_offset = record->inode ? record->file_offset : 0,
		.device = makedev(record->major, record->minor),
		.inode = record->inode,
		.generation = record->inode_generation,
		.since_ns = time_ns,
		.name = area_name_of(record->name),
		.flags = area_flags_of(record->protection, record->flags),
	};

	tracker_map(tracker, record->pid, &area);
}

static void apply(struct announcements *announcements, struct tracker *tracker,
		  const struct announcement *announcement)
{
	struct perf_event_header *header = announcement->record;
	const struct comm_record *comm = (void *)header;
	const struct task_record *task = (void *)header;
	uint64_t time_ns = announcement->time_ns;

	if (header->type == PERF_RECORD_LOST) {
		announcements->lost += ((struct lost_record *)header)->count;
		tracker_distrust(tracker);
		return;
	}
	/* The others all start with a pid, which is 0 outside our namespace. */
	if (!task->pid)
		return;
	if (header->type == PERF_RECORD_FORK)
		tracker_fork(tracker, task->pid, task->parent_pid, time_ns);
	else if (header->type == PERF_RECORD_EXIT)
		tracker_exit(tracker, task->pid, task->tid, time_ns);
	else if (header->type == PERF_RECORD_COMM && comm->pid == comm->tid)
		tracker_comm(tracker, comm->pid, comm->comm,
			     header->misc & PERF_RECORD_MISC_COMM_EXEC, time_ns);
	else if (header->type == PERF_RECORD_MMAP2 &&
		 (!announcements->follows ||
		  announcements->follows(announcements->context, task->pid)))
		apply_mmap(tracker, (struct mmap_record *)header, time_ns);
}

static int by_time(const void *left, const void *right)
{
	const struct announcement *a = left, *b = right;

	return compare_numbers(a->time_ns, b->time_ns) ?: compare_numbers(a->order, b->order);
}

void announcements_apply(struct announcements *announcements, struct tracker *tracker,
			 uint64_t until_ns)
{
	size_t kept = 0;

	vec_sort(&announcements->waiting, by_time);
	vec_each(announcement, &announcements->waiting) {
		if (announcement->time_ns > until_ns) {
			announcements->waiting.items[kept++] = *announcement;
			continue;
		}
		apply(announcements, tracker, announcement);
		free(announcement->record);
	}
	announcements->waiting.count = kept;
}

void announcements_deinit(struct announcements *announcements)
{
	vec_each(announcement, &announcements->waiting)
		free(announcement->record);
	vec_free(&announcements->waiting);
}
