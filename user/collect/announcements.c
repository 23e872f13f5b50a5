#include "collect/announcements.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "process/procfs.h"
#include "settings.h"
#include "util/clock.h"

/* A process is sampled for a little longer than its exit is announced. */
#define EXITING_NS NS_PER_MS

enum {
	LONGEST_RECORD_BYTES = 4096 + 128, /* with a path */
	FETCH_AHEAD_BYTES = 1024,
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

/* Records are made of whole words, so none of their members wraps around the ring's end. */
static const void *word_at(const struct ring_cursor *cursor, uint64_t position)
{
	return cursor->data + (position & cursor->mask);
}

static const struct perf_event_header *header_at(const struct ring_cursor *cursor)
{
	return word_at(cursor, cursor->tail);
}

/* Another CPU wrote these, and each record's place is known only from the one before. */
static void step(struct ring_cursor *cursor)
{
	cursor->tail += header_at(cursor)->size;
	__builtin_prefetch(word_at(cursor, cursor->tail + FETCH_AHEAD_BYTES));
	__builtin_prefetch(word_at(cursor, cursor->tail + FETCH_AHEAD_BYTES + 64));
}

static uint64_t time_at(const struct ring_cursor *cursor)
{
	return *(const uint64_t *)word_at(cursor, cursor->tail + header_at(cursor)->size -
							  sizeof(uint64_t));
}

/* The `index`th id after the header. */
static uint32_t id_at(const struct ring_cursor *cursor, unsigned int index)
{
	return *(const uint32_t *)word_at(cursor, cursor->tail + sizeof(struct perf_event_header) +
							  index * sizeof(uint32_t));
}

static void copy_record(const struct ring_cursor *cursor, void *out, size_t bytes)
{
	size_t to_end = cursor->mask + 1 - (cursor->tail & cursor->mask);

	memcpy(out, header_at(cursor), bytes < to_end ? bytes : to_end);
	if (bytes > to_end)
		memcpy((char *)out + to_end, word_at(cursor, 0), bytes - to_end);
}

static bool is_wanted(const struct announcements *announcements, const struct ring_cursor *cursor)
{
	const struct perf_event_header *header = header_at(cursor);
	uint32_t pid = id_at(cursor, 0);

	if (header->type == PERF_RECORD_LOST)
		return true;
	/* The others all start with a pid, which is 0 outside our namespace. */
	if (!pid || pid >= PID_LIMIT || header->size > LONGEST_RECORD_BYTES)
		return false;
	const struct passer *passer = passers_find(&announcements->passers, pid);

	if (passer && (header->type != PERF_RECORD_FORK || passer->has_execed))
		return false;
	if (header->type == PERF_RECORD_EXIT && id_at(cursor, 2) != pid) /* of a thread */
		return false;
	if (header->type != PERF_RECORD_MMAP2)
		return !cursor->ring->is_for_data;
	if (cursor->ring->is_for_data && !(header->misc & PERF_RECORD_MISC_MMAP_DATA))
		return false;
	return !announcements->followed || announcements->followed[pid / 64] >> pid % 64 & 1;
}

/* Stops at a record that the tracker needs, or else at the end, whose time is UINT64_MAX. */
static void seek(const struct announcements *announcements, struct ring_cursor *cursor)
{
	while (cursor->tail < cursor->head && !is_wanted(announcements, cursor))
		step(cursor);
	cursor->time_ns = cursor->tail < cursor->head ? time_at(cursor) : UINT64_MAX;
}

static struct ring_cursor cursor_of(struct announcement_ring *ring)
{
	const struct perf_event_mmap_page *control = ring->control;

	return (struct ring_cursor){
		ring, (const char *)control + control->data_offset, control->data_size - 1,
		control->data_tail, .head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE)
	};
}

static void give_back(const struct ring_cursor *cursor)
{
	__atomic_store_n(&cursor->ring->control->data_tail, cursor->tail, __ATOMIC_RELEASE);
}

void announcements_take(struct announcements *announcements, struct announcement_ring *ring)
{
	if (!ring->control)
		return;
	struct ring_cursor cursor = cursor_of(ring);

	if (cursor.tail < cursor.head)
		vec_push(&announcements->cursors, cursor);
}

void announcements_discard(struct announcements *announcements, struct announcement_ring *ring)
{
	if (!ring->control)
		return;
	struct ring_cursor cursor = cursor_of(ring);

	for (; cursor.tail < cursor.head; step(&cursor)) {
		uint64_t count_at = cursor.tail + offsetof(struct lost_record, count);

		if (header_at(&cursor)->type == PERF_RECORD_LOST)
			announcements->lost += *(const uint64_t *)word_at(&cursor, count_at);
		else
			announcements->lost += is_wanted(announcements, &cursor);
	}
	give_back(&cursor);
}

static bool apply_mmap(struct tracker *tracker, struct mmap_record *record, uint64_t time_ns)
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

	return tracker_map(tracker, record->pid, &area);
}

/* A thread that started while we attached may have an inherited event and one of its own. */
static bool is_repeated(const struct ring_cursor *cursor, const struct perf_event_header *header)
{
	struct ring_cursor next = *cursor;
	char record[sizeof(struct task_record) + 2 * sizeof(uint64_t)];
	size_t told_bytes = header->type == PERF_RECORD_COMM ? header->size - sizeof(uint64_t)
							     : sizeof(struct task_record);

	next.tail += header->size;
	if (next.tail >= next.head || header_at(&next)->type != header->type ||
	    header_at(&next)->size != header->size || id_at(&next, 2) != id_at(cursor, 2) ||
	    told_bytes > sizeof(record))
		return false;
	copy_record(&next, record, told_bytes);
	return memcmp(record, header, told_bytes) == 0;
}

static void apply(struct announcements *announcements, struct tracker *tracker,
		  const struct ring_cursor *cursor)
{
	uint64_t words[LONGEST_RECORD_BYTES / sizeof(uint64_t)], time_ns = cursor->time_ns;
	struct perf_event_header *header = (void *)words;
	const struct comm_record *comm = (void *)words;
	const struct task_record *task = (void *)words;

	if (id_at(cursor, 0) == announcements->unwanted_pid) {
		if (header_at(cursor)->type == PERF_RECORD_MMAP2)
			return;
		announcements->unwanted_pid = 0;
	}
	copy_record(cursor, words, header_at(cursor)->size);
	if (header->type == PERF_RECORD_MMAP2) {
		if (!apply_mmap(tracker, (struct mmap_record *)header, time_ns))
			announcements->unwanted_pid = task->pid;
	} else if (header->type == PERF_RECORD_LOST) {
		announcements->lost += ((struct lost_record *)header)->count;
		if (cursor->ring->is_for_data) {
			tracker_distrust_data(tracker, time_ns);
		} else {
			tracker_distrust(tracker);
			tracker_distrust_code(tracker, time_ns);
		}
	} else if (passers_find(&announcements->passers, task->pid)) {
		tracker_fork_and_exit(tracker, task->parent_pid, time_ns);
	} else if (is_repeated(cursor, header)) {
		return;
	} else if (header->type == PERF_RECORD_FORK) {
		tracker_fork(tracker, task->pid, task->parent_pid, time_ns);
	} else if (header->type == PERF_RECORD_EXIT) {
		tracker_exit(tracker, task->pid, task->tid, time_ns);
	} else if (header->type == PERF_RECORD_COMM && comm->pid == comm->tid) {
		tracker_comm(tracker, comm->pid, comm->comm,
			     header->misc & PERF_RECORD_MISC_COMM_EXEC, time_ns);
	}
}

static void find_passers(struct passers *passers, struct ring_cursor cursor, uint64_t until_ns)
{
	for (; cursor.tail < cursor.head; step(&cursor)) {
		const struct perf_event_header *header = header_at(&cursor);

		if (header->type == PERF_RECORD_FORK)
			passers_fork(passers, id_at(&cursor, 0), id_at(&cursor, 1),
				     time_at(&cursor));
		else if (header->type == PERF_RECORD_COMM &&
			 header->misc & PERF_RECORD_MISC_COMM_EXEC)
			passers_exec(passers, id_at(&cursor, 0));
		else if (header->type == PERF_RECORD_EXIT &&
			 time_at(&cursor) + EXITING_NS < until_ns)
			passers_exit(passers, id_at(&cursor, 0), time_at(&cursor));
	}
}

static void sift_down(struct ring_cursor *heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
		if (heap[at].time_ns <= heap[child].time_ns)
			return;
		struct ring_cursor later = heap[at];

		heap[at] = heap[child];
		heap[child] = later;
	}
}

void announcements_apply(struct announcements *announcements, struct tracker *tracker,
			 uint64_t until_ns)
{
	struct ring_cursor *heap = announcements->cursors.items;
	size_t count = announcements->cursors.count;

	announcements->unwanted_pid = 0;
	passers_begin(&announcements->passers);
	vec_each(cursor, &announcements->cursors)
		if (announcements->passers.sampled && !cursor->ring->is_for_data)
			find_passers(&announcements->passers, *cursor, until_ns);
	vec_each(cursor, &announcements->cursors)
		seek(announcements, cursor);
	for (size_t i = count / 2; i--;)
		sift_down(heap, count, i);
	while (count && heap->time_ns <= until_ns) {
		apply(announcements, tracker, heap);
		step(heap);
		seek(announcements, heap);
		sift_down(heap, count, 0);
	}
	vec_each(cursor, &announcements->cursors)
		give_back(cursor);
	announcements->cursors.count = 0;
}

void announcements_deinit(struct announcements *announcements)
{
	vec_free(&announcements->cursors);
}
