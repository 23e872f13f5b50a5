/*
 * SPE's samples never reach BPF. This notes the targets as they run, at each switch and a slow
 * tick, so that the loader can tell whose samples to keep, and look their pages up.
 */
#pragma once

#include "count.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct traced_process));
} traced_processes SEC(".maps");

SEC("perf_event")
int on_turn(struct event_context *context)
{
	struct sampling run;

	if (!begin_sample(&run, context->ip, 0))
		return 0;
	const struct count_key *key = &run.sample->key;
	struct traced_process *known = bpf_map_lookup_elem(&traced_processes, &key->pid);
	struct traced_process now = {
		.task = (__u64)run.task.leader,
		.cgroup_id = key->cgroup_id,
		.seen_ns = run.sample->time_ns,
		.instance = key->instance,
	};

	/* Written seldom, since all the CPUs that run this process share the entry. */
	if (!known)
		bpf_map_update_elem(&traced_processes, &key->pid, &now, BPF_NOEXIST);
	else if (known->instance != now.instance || now.seen_ns - known->seen_ns > TRACED_TICK_NS)
		*known = now;
	return 0;
}
