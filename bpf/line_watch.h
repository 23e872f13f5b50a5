/* Sees which bytes of a cache line other CPUs write while the sampled thread stands still. */
#pragma once

#include "line_filter.h"
#include "rereads.h"

enum {
	WATCH_WORDS = LINE_WATCH_BYTES / 8,
	/* Half a microsecond. A lock is back at its old value by then, so each read counts. */
	WATCH_READS = 12,
	LONGEST_TIME_SLICE_NS = 16000000,
};

struct watched_line {
	__u64 first[WATCH_WORDS], now[WATCH_WORDS], differences[WATCH_WORDS];
	struct line_watch watch;
};

ARRAY_MAP(watched_lines, BPF_MAP_TYPE_PERCPU_ARRAY, struct watched_line, 1, 0);

/* Then its rivals may be waiting for a CPU too, and not for their turn with the data. */
static __always_inline bool competes_for_its_cpu(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 preemptions = BPF_CORE_READ(task, nivcsw);

	return preemptions > BPF_CORE_READ(task, nvcsw) + 4 &&
	       BPF_CORE_READ(task, se.sum_exec_runtime) < preemptions * LONGEST_TIME_SLICE_NS;
}

/* Whether it could be read. Not static: the verifier checks it once. */
__noinline int read_line_over_and_over(__u64 address)
{
	struct watched_line *line = array_at(&watched_lines, 0);
	__u64 start = address & -(__u64)LINE_WATCH_BYTES, changed_bytes = 0, sum = 0;

	if (!line || bpf_probe_read_user(line->first, sizeof(line->first), (void *)start))
		return 0;
	__builtin_memset(line->differences, 0, sizeof(line->differences));
	for (int read = 1; read < WATCH_READS; read++) {
		if (bpf_probe_read_user(line->now, sizeof(line->now), (void *)start))
			return 0;
		for (int i = 0; i < WATCH_WORDS; i++)
			line->differences[i] |= line->now[i] ^ line->first[i];
	}
	for (int i = 0; i < WATCH_WORDS; i++) {
		changed_bytes |= line_bytes_of_word(line->differences[i]) << 8 * i;
		sum = (sum ^ line->first[i]) * 0x9e3779b97f4a7c15ULL;
	}
	line->watch = (struct line_watch){
		.changed_bytes = changed_bytes,
		.checksum = sum >> 56,
		.accessed_byte = ((__u8 *)line->first)[address % LINE_WATCH_BYTES],
	};
	return 1;
}

/* `way` is the line's place in the filter, or NULL. */
static __always_inline struct line_watch watch_line(struct line_way *way,
						    const struct sample *sample)
{
	if (!way || in_kernel(sample->address) || !line_is_due_a_watch(way) ||
	    !frame_is_ram(sample->physical_address) || !read_line_over_and_over(sample->address))
		return (struct line_watch){};
	struct watched_line *line = array_at(&watched_lines, 0);

	if (!line)
		return (struct line_watch){};
	line_end_watch(way, &line->watch);
	if (way->score && !line->watch.changed_bytes && competes_for_its_cpu())
		line->watch.is_telling = false;
	return line->watch;
}
