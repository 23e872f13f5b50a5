/* What every source does with a sample: begin it, and count it. */
#pragma once

#include "callers.h"
#include "heat.h"
#include "lines.h"
#include "stacks.h"
#include "targets.h"
#include "trails.h"

enum {
	TIMED_ONE_IN = 8,
};

/* One run of a program. */
struct sampling {
	struct workspace *workspace;
	struct sample *sample;
	struct counters *counted;
	struct task_facts task;
	__u32 generation;
};

static __always_inline void announce_new_process(struct sampling *run)
{
	const struct sample *sample = run->sample;
	struct process_slot *slot = array_at(&processes, sample->key.pid % PROCESS_SLOTS);

	if (!slot)
		return;
	if (slot->pid == sample->key.pid ? slot->instance == sample->key.instance
					 : sample->time_ns - slot->claimed_ns < SLOT_TENURE_NS)
		return;
	*slot = (struct process_slot){ .pid = sample->key.pid,
				       .instance = sample->key.instance,
				       .claimed_ns = sample->time_ns };
	struct task_struct *leader = run->task.leader;

	bpf_core_read_str(run->workspace->record.comm, COMM_BYTES, &leader->comm);
	describe_process(&run->task, &run->workspace->record.process);
	/* The next sample tries again. */
	if (!send_record(&run->workspace->record, RING_PROCESS))
		slot->instance = ~sample->key.instance;
}

/* Starts a sample of the current task. False if that is idle or no target. */
static __always_inline bool begin_sample(struct sampling *run, __u64 ip, __u64 weight)
{
	__u64 ids = bpf_get_current_pid_tgid();
	__u32 pid = ids >> 32, tid = ids;

	describe_current_task(&run->task);
	if (loader.pid_level) {
		pid = visible_pid(run->task.leader);
		tid = visible_pid(run->task.task);
	}
	if (!pid || !is_target(&run->task, pid))
		return false;
	run->generation = live_generation;
	run->counted = array_at(&counters, run->generation);
	run->workspace = array_at(&workspaces, 0);
	if (!run->counted || !run->workspace)
		return false;
	struct sample *sample = run->sample = &run->workspace->record.sample;

	__builtin_memset(sample, 0, sizeof(*sample));
	sample->key.ip = ip;
	sample->key.flags = in_kernel(ip) ? SAMPLE_IN_KERNEL : 0;
	sample->key.pid = pid;
	sample->key.instance = run->task.instance;
	sample->key.cgroup_id = bpf_get_current_cgroup_id();
	sample->time_ns = bpf_ktime_get_ns();
	sample->weight = weight;
	sample->tid = tid;
	sample->cpu = bpf_get_smp_processor_id();
	announce_new_process(run);
	return true;
}

/*
 * A number that the addresses of one mapping have in common. Until the loader has published that
 * mapping, the page serves; and once the map is filling up, the region.
 */
static __noinline __u64 range_of(const struct sample *sample, const struct counters *counted)
{
	struct process_slot *slot = array_at(&processes, sample->key.pid % PROCESS_SLOTS);
	__u64 address = sample->address;

	if (!sample->key.address_quality || !slot)
		return 0;
	if (in_kernel(address))
		return 1;
	for (int i = 0; i < PUBLISHED_RANGES && slot->pid == sample->key.pid; i++)
		if (address >= slot->ranges[i].start && address < slot->ranges[i].end)
			return slot->ranges[i].start | 2;
	__u32 shift = counted->inserted < options.inserts_per_cpu ? options.page_shift
								  : options.pmd_shift;

	return address >> shift << shift | shift;
}

static __always_inline void add_to_count(struct count_value *value, const struct sample *sample)
{
	__sync_fetch_and_add(&value->samples, 1);
	__sync_fetch_and_add(&value->weight, sample->weight);
	if (sample->latency_cycles) {
		__sync_fetch_and_add(&value->latency_cycles, sample->latency_cycles);
		__sync_fetch_and_add(&value->latency_samples, 1);
	}
	__u64 step = sample->step - STEP_NEAR;

	barrier_var(step);
	if (step < STEP_FAR)
		__sync_fetch_and_add(&value->steps[step], 1);
	if (sample->step == STEP_TO_SHORT_RUN && value->short_runs != (__u16)-1)
		value->short_runs++;
	if (sample->address < value->low_address)
		value->low_address = sample->address;
	if (sample->address > value->high_address)
		value->high_address = sample->address;
}

static __always_inline int insert_count(struct sampling *run, void *map)
{
	const struct sample *sample = run->sample;
	struct count_value first = count_of_sample(sample);
	int error = bpf_map_update_elem(map, &sample->key, &first, BPF_NOEXIST);

	if (!error && ++run->counted->inserted == options.inserts_per_cpu)
		send_record(&run->workspace->record, RING_FILLING);
	return error;
}

/* False if the sample is lost. */
static __always_inline bool add_to_counts(struct sampling *run)
{
	void *map = MAP_OF(counts, run->generation);
	struct count_value *value = bpf_map_lookup_elem(map, &run->sample->key);

	if (!value) {
		int error = insert_count(run, map);

		if (!error)
			return true;
		/* Another CPU may have come first. */
		value = bpf_map_lookup_elem(map, &run->sample->key);
		if (!value) {
			run->counted->lost[error == -E2BIG ? LOSS_MAP_FULL : LOSS_MAP_BUSY]++;
			return false;
		}
	}
	add_to_count(value, run->sample);
	return true;
}

static __always_inline void stream_sample(struct sampling *run)
{
	struct ring_record *record = &run->workspace->record;
	__u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	bool crosses_mark = waiting - options.stream_wakeup_bytes < 64 * SHORT_RECORD_BYTES;

	record->kind = RING_SAMPLE;
	if (bpf_ringbuf_output(&ring, record, SHORT_RECORD_BYTES,
			       crosses_mark ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		run->counted->unstreamed++;
}

/* The clock is dear on some machines, so only one sample in eight is timed. */
static __always_inline void end_sample(struct sampling *run)
{
	if (mix(run->sample->time_ns, 0) % TIMED_ONE_IN == 0)
		run->counted->run_ns += (bpf_ktime_get_ns() - run->sample->time_ns) * TIMED_ONE_IN;
}

/* False if the loader is to count the sample. `kind` is RING_MISS if that lacks a recipe. */
static __always_inline bool add_stack(struct event_context *context, struct sampling *run,
				      enum stack_source source, enum ring_record_kind kind,
				      bool is_urgent)
{
	if (!options.with_stacks)
		return true;
	run->workspace->record.kind = kind;
	if (capture_stack(context, run->workspace, run->generation, source, is_urgent))
		return true;
	end_sample(run);
	return false;
}

/* A PMU beside the timer adds only TLB results, and leaves the timer half of the regions' map. */
static __always_inline bool heats_region(const struct sampling *run)
{
	const struct sample *sample = run->sample;

	if (!sample->key.page_shift || in_kernel(sample->address) ||
	    sample->key.flags & SAMPLE_APART)
		return false;
	return !(sample->key.flags & SAMPLE_BESIDE) ||
	       (sample->tlb_hit != ANSWER_UNKNOWN &&
		run->counted->taken <= options.inserts_per_cpu);
}

static __always_inline void count_sample(struct sampling *run)
{
	struct sample *sample = run->sample;

	run->counted->taken++;
	if (options.trail_mask)
		note_step();
	sample->key.partition =
		mix(mix(sample->key.partition, shard_of(sample)), range_of(sample, run->counted));
	if (!add_to_counts(run))
		return;
	if (heats_region(run) && !heat_region(sample, REGION_DATA, run->generation))
		run->counted->lost_region_samples++;
	if (options.line_capacity && line_can_count(sample))
		note_line(run->generation);
	if (options.stream_wakeup_bytes && !(sample->key.flags & SAMPLE_BESIDE))
		stream_sample(run);
	end_sample(run);
}
