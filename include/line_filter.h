/*
 * Finds the few contended cache lines among all that are sampled, in fixed memory and with one
 * cache line touched per sample. Each set keeps its most frequent lines as Misra and Gries showed:
 * a line that misses a full set takes one unit of heat from each way, so that cold lines cancel
 * each other out and cannot displace a hot one. CPUs race on a set; that can blur a score, and
 * never a count.
 *
 * A line that keeps coming back is also watched: BPF reads it several times while the sampled
 * thread stands still. Bytes that change meanwhile are being written by another CPU at that very
 * moment.
 */
#pragma once

#include "data_source_bits.h"
#include "records.h"

enum {
	LINE_WAYS = 4,
	/* Pairs of 64-byte lines, so that a report can judge either size. */
	LINE_SHIFT = 7,
	LINE_SCORE_LIMIT = 255,
	/* For each sign of contention. Under the timer, a sample without one takes 1 away. */
	LINE_SCORE_STEP = 8,
	LINE_TIMER_SCORE = 3 * LINE_SCORE_STEP,
	LINE_WATCH_BYTES = 64,
	/* A line that stays quiet for so many watches is then watched at one sample in so many. */
	LINE_FIRST_WATCHES = 8,
	LINE_WATCH_PERIOD = 16,
};

struct line_way {
	__u32 tag;
	__u32 tid; /* of the last sample, as is the CPU */
	__u16 cpu;
	__u8 heat, score, written;
	__u8 quiet;		      /* samples since a watch saw a change; it wraps */
	__u8 checksum, accessed_byte; /* at the last watch */
};

struct line_set {
	struct line_way ways[LINE_WAYS];
};
_Static_assert(sizeof(struct line_set) == 64, "one cache line");

/* What is counted for the lines that pass the filter. */
struct line_key {
	__u64 address, ip;
	__u32 pid, instance, tid;
	__u16 cpu, flags; /* enum sample_flag */
	__u64 data_source;
	__u8 op;
	__u8 unused[7];
	struct object_place object;
};
_Static_assert(sizeof(struct line_key) == 64, "shared layout");

/* What one watch saw. */
struct line_watch {
	__u64 changed_bytes; /* a bit for each of LINE_WATCH_BYTES */
	__u8 checksum, accessed_byte;
	__u8 is_telling;
};

struct line_value {
	__u64 weight, latency_cycles, first_ns;
	__u64 changed_bytes;
	__u32 samples, latency_samples;
	__u32 watched, changed, overwritten, late; /* as in struct line_changes */
};

#define DATA_CONTENDED (DATA_SNOOP_HITM | DATA_SNOOP_PEER)

static inline int line_can_count(const struct sample *sample)
{
	__u8 op = sample->key.op;

	return address_is_own(sample->key.address_quality) &&
	       (op == OP_LOAD || op == OP_STORE || op == OP_RMW);
}

/* The low bits choose the set. A physical address finds lines that processes share, too. */
static inline __u64 line_hash(const struct sample *sample)
{
	__u64 owner = (__s64)sample->address < 0 ? 0 : sample->key.pid;
	__u64 hash = sample->physical_address ? sample->physical_address >> LINE_SHIFT
					      : (sample->address >> LINE_SHIFT) ^ owner << 41;

	/* The timer's scores and a PMU's do not compare, so each has ways of its own. */
	hash ^= (__u64)(sample->key.flags & SAMPLE_BESIDE) << 25;
	hash *= 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* In x++ nearly all samples fall on the load, so the store would hardly ever show. */
static inline __u8 line_op(const struct sample *sample)
{
	return sample->key.flags & SAMPLE_UPDATES ? OP_RMW : sample->key.op;
}

static inline struct line_key line_key_of(const struct sample *sample)
{
	__u64 word = sample->key.data_source;

	return (struct line_key){
		.address = sample->address,
		.ip = sample->key.ip,
		.pid = sample->key.pid,
		.instance = sample->key.instance,
		.tid = sample->tid,
		.cpu = sample->cpu,
		.flags = sample->key.flags & (SAMPLE_EXACT_IP | SAMPLE_IN_KERNEL | SAMPLE_SOURCE |
					      SAMPLE_BESIDE | SAMPLE_APART),
		.data_source = word & DATA_CONTENDED ? word & ~DATA_TLB_BITS : 0,
		.op = line_op(sample),
		.object = sample->key.object,
	};
}

static inline __u8 line_raised(__u32 value, __u32 step)
{
	return value + step < LINE_SCORE_LIMIT ? value + step : LINE_SCORE_LIMIT;
}

static inline struct line_way *line_find(struct line_set *set, __u32 tag)
{
	for (int i = 0; i < LINE_WAYS; i++)
		if (set->ways[i].tag == tag)
			return &set->ways[i];
	return 0;
}

/* A cold way for a new line; or none, at the price of one unit of heat from each. */
static inline struct line_way *line_claim(struct line_set *set, __u32 tag,
					  const struct sample *sample)
{
	for (int i = 0; i < LINE_WAYS; i++) {
		if (set->ways[i].heat)
			continue;
		set->ways[i] =
			(struct line_way){ .tag = tag, .tid = sample->tid, .cpu = sample->cpu };
		return &set->ways[i];
	}
	for (int i = 0; i < LINE_WAYS; i++)
		set->ways[i].heat -= set->ways[i].heat != 0;
	return 0;
}

/* Most hot lines belong to one thread, and must not pay for a watch at each sample. */
static inline int line_is_due_a_watch(struct line_way *way)
{
	if (way->heat < 2 && !way->score)
		return 0;
	__u8 quiet = way->quiet++;

	return way->score || quiet < LINE_FIRST_WATCHES || quiet % LINE_WATCH_PERIOD == 0;
}

/* A bit for each byte that is not 0, by its address. Free of branches, for the verifier's sake. */
static inline __u64 line_bytes_of_word(__u64 word)
{
	const __u64 low_bits = 0x7f7f7f7f7f7f7f7fULL;
	__u64 tops = (((word & low_bits) + low_bits) | word) & ~low_bits;

	return (tops >> 7) * 0x0102040810204080ULL >> 56;
}

/*
 * A quiet watch tells nothing if the values are as they were. Stores of equal values cannot be
 * seen, and a thread that is always sampled with a lock in its hand keeps the others from writing.
 */
static inline void line_end_watch(struct line_way *way, struct line_watch *watch)
{
	watch->is_telling = watch->changed_bytes || (watch->checksum != way->checksum &&
						     watch->accessed_byte != way->accessed_byte);
	way->checksum = watch->checksum;
	way->accessed_byte = watch->accessed_byte;
	if (watch->changed_bytes)
		way->quiet = 0;
}

/* The access's width is not known yet, so it is taken as the most that its alignment allows. */
static inline void line_count_watch(struct line_value *value, __u64 address,
				    const struct line_watch *watch)
{
	__u64 width = (address | 8) & -(address | 8);
	__u64 own_bytes = ((1ULL << width) - 1) << address % LINE_WATCH_BYTES;

	value->watched += watch->is_telling;
	value->changed += watch->changed_bytes != 0;
	value->overwritten += (watch->changed_bytes & own_bytes) != 0;
	value->changed_bytes |= watch->changed_bytes;
}

/*
 * Threads that take a line from each other all stall on it, so their samples alternate. One that
 * moves between CPUs, threads that share a CPU, and threads that take long turns do not score.
 * A writer that never waits has no samples, but a watch sees the line `changed`.
 */
static inline __u32 line_score_timer(struct line_set *set, __u32 tag, const struct sample *sample,
				     int changed)
{
	struct line_way *way = line_find(set, tag) ?: line_claim(set, tag, sample);

	if (!way)
		return 0;
	int changed_hands = changed || (way->tid != sample->tid && way->cpu != (__u16)sample->cpu);
	__u8 score = way->score;

	score = changed_hands ? line_raised(score, LINE_SCORE_STEP) : score - (score != 0);
	way->score = score;
	way->heat = line_raised(way->heat, changed_hands ? LINE_SCORE_STEP : 1);
	way->tid = sample->tid;
	way->cpu = sample->cpu;
	way->written |= changed || line_op(sample) != OP_LOAD;
	return way->written && score >= LINE_TIMER_SCORE ? score - LINE_TIMER_SCORE + 1 : 0;
}

/* One snoop is proof. From then on, the line's other accesses count too. */
static inline __u32 line_score_snoops(struct line_set *set, __u32 tag, const struct sample *sample)
{
	struct line_way *way = line_find(set, tag);

	if (!(sample->key.data_source & DATA_CONTENDED))
		return way ? way->score : 0;
	if (!way)
		way = line_claim(set, tag, sample);
	if (!way)
		return 1;
	way->heat = line_raised(way->heat, way->score ? LINE_SCORE_STEP : 1);
	way->score = line_raised(way->score, LINE_SCORE_STEP);
	return way->score;
}

/*
 * Whether a line of that score, which is not 0, gets a new entry in a table that is this full. The
 * bar rises with each quarter, so that lukewarm lines leave room for a hot one that comes later.
 */
static inline int line_earns_entry(__u32 score, __u32 entries, __u32 capacity)
{
	__u32 quarters = entries * 4 / capacity;

	return quarters < 4 && score > quarters * quarters * 2 * LINE_SCORE_STEP;
}
