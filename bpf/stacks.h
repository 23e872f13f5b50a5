/* Call stacks by frame pointer, stored once under their hash. */
#pragma once

#include "arch.h"

enum {
	KERNEL_STACK_DEPTH = 24,
};

/* Replaces the sample's caller with the id of its stack. */
static __always_inline void capture_stack(struct event_context *context,
					  struct workspace *workspace, __u32 generation,
					  struct counters *counted)
{
	const __u64 skip_sampled_ip = 1;
	struct count_key *key = &workspace->record.sample.key;
	__u64 *callers = workspace->stack.callers, id = 0;

	if (key->flags & SAMPLE_IN_KERNEL) {
		bpf_get_stack(context, callers, KERNEL_STACK_DEPTH * 8, skip_sampled_ip);
		bpf_get_stack(context, callers + KERNEL_STACK_DEPTH,
			      (STACK_DEPTH - KERNEL_STACK_DEPTH) * 8, BPF_F_USER_STACK);
	} else {
		/* The chain of frames skips the caller of a function that has none. */
		callers[0] = key->caller;
		bpf_get_stack(context, callers + 1, (STACK_DEPTH - 1) * 8,
			      BPF_F_USER_STACK | skip_sampled_ip);
	}
	for (int i = 0; i < STACK_DEPTH; i++)
		id = mix(id, callers[i]);
	void *map = MAP_OF(stacks, generation);

	if (!bpf_map_lookup_elem(map, &id)) {
		long error = bpf_map_update_elem(map, &id, &workspace->stack, BPF_NOEXIST);

		if (error && (int)error != -EEXIST)
			counted->lost_stacks++;
	}
	key->caller = id;
	key->flags |= SAMPLE_HAS_STACK;
}
