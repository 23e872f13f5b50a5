/* The maps and globals of the sampler. The loader sizes the maps that have 1 entry here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <linux/bpf.h>
#include <linux/errno.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include "kernel_types.h"
#include "retrace.h"
#include "settings.h"
#include "unwind_rule.h"

const volatile struct load_options options = {};

struct loader_facts loader = {};
struct page_tables page_tables = {};

/*
 * Counting goes to the maps of this generation, 0 or 1. The loader flips it, waits for an RCU grace
 * period by writing to `grace`, and then has the other generation to itself.
 */
volatile __u32 live_generation = 0;

#define GENERATION_MAPS(name, key_type, value_type)                                                \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_HASH);                                                   \
		__uint(max_entries, 1);                                                            \
		__uint(key_size, sizeof(key_type));                                                \
		__uint(value_size, sizeof(value_type));                                            \
	} name##_0 SEC(".maps"), name##_1 SEC(".maps")

#define MAP_OF(name, generation) ((generation) ? (void *)&name##_1 : (void *)&name##_0)

#define ARRAY_MAP(name, map_type, value_type, entries, flags)                                      \
	struct {                                                                                   \
		__uint(type, map_type);                                                            \
		__uint(max_entries, entries);                                                      \
		__uint(map_flags, flags);                                                          \
		__uint(key_size, sizeof(__u32));                                                   \
		__uint(value_size, sizeof(value_type));                                            \
	} name SEC(".maps")

GENERATION_MAPS(counts, struct count_key, struct count_value);
GENERATION_MAPS(regions, struct region_key, struct region_value);
GENERATION_MAPS(stacks, __u64, struct stack);

enum {
	FAULT_FRAME_WORDS = 96,
};

/* For the jump by which a called function went on to the sampled one. */
struct tail_search {
	__u64 callee, jump;
	__u64 address; /* that the jump read; 0 if it took a register */
	__u32 fitting_jumps, may_branch;
};

/*
 * Too large for the stack. The kernel never nests perf_event programs on one CPU: it drops the
 * sample of a PMU whose NMI interrupts one.
 */
struct workspace {
	struct ring_record record;
	struct recipe_entry recipe, part;
	struct retrace retrace;
	struct tail_search tail;
	__u64 kept[KEPT_VALUES], loaded, pgd;
	struct pmu_report report;
	struct sample fault;
	__u64 fault_frames[FAULT_FRAME_WORDS];
	struct mapped_code code;
	struct unwind_entry rule;
	struct stack_walk walk;
};

ARRAY_MAP(counters, BPF_MAP_TYPE_PERCPU_ARRAY, struct counters, COUNTERS_BESIDE + 2, 0);
ARRAY_MAP(workspaces, BPF_MAP_TYPE_PERCPU_ARRAY, struct workspace, 1, 0);
ARRAY_MAP(recipes, BPF_MAP_TYPE_ARRAY, struct recipe_set, 1, BPF_F_MMAPABLE);
ARRAY_MAP(processes, BPF_MAP_TYPE_ARRAY, struct process_slot, PROCESS_SLOTS, BPF_F_MMAPABLE);
ARRAY_MAP(target_pids, BPF_MAP_TYPE_ARRAY, __u64, 1, BPF_F_MMAPABLE); /* a bit for each pid */

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} ring SEC(".maps");

struct grace_token {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} grace_token SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct grace_token);
} grace SEC(".maps");

static __always_inline void *array_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* Groups of CPUs count in separate entries, so that no cache line is written by all. */
static __always_inline __u32 shard_of(const struct sample *sample)
{
	return sample->cpu / 8;
}

/* False if the ring is full, or in an NMI, if another CPU is writing to it. */
static __always_inline bool send_record(struct ring_record *record, enum ring_record_kind kind)
{
	record->kind = kind;
	return !bpf_ringbuf_output(&ring, record, SHORT_RECORD_BYTES, BPF_RB_FORCE_WAKEUP);
}
