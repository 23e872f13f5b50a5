/* Call stacks, stored once under their hash. The kernel walks its own part. */
#pragma once

#include "task.h"
#include "unwinder.h"

enum {
	KERNEL_STACK_DEPTH = 48,
	SKIP_SAMPLED_IP = 1,
};

/* PERF_CONTEXT_MAX. An event with a call chain of its own gives that, with such a word first. */
#define LOWEST_CHAIN_MARKER ((__u64)-4095)

static __always_inline __u64 markers_to_skip(struct event_context *context, __u64 flags)
{
	__u64 first = 0;

	bpf_get_stack(context, &first, sizeof(first), flags & BPF_F_USER_STACK);
	return first >= LOWEST_CHAIN_MARKER;
}

enum stack_source {
	STACK_AT_INTERRUPT,
	STACK_AFTER_PMU,
};

/*
 * POWER's kernel lists the link register, whether or not that leads to the caller, and naming
 * judges it. It also lists marks, where user mode was left, and 0 for one of the first two if they
 * agree.
 */
static __always_inline void keep_kernel_callers(struct stack_walk *walk)
{
	__u64 *callers = walk->stack.callers, kept = 0;

	callers[0] = callers[0] ?: callers[1];
	callers[1] = callers[1] ?: callers[0];
#pragma nounroll
	for (int i = 0; i < KERNEL_STACK_DEPTH; i++) {
		__u64 caller = callers[i], is_kept = (caller >> 63) & ~(caller >> 61);

		callers[i] = 0;
		callers[kept & 63] = caller & -is_kept;
		kept += is_kept;
	}
	walk->depth = kept;
}

/* Appends what the kernel finds. One that fills its room is taken to be cut. */
static __always_inline void walk_in_kernel(struct event_context *context, struct stack_walk *walk,
					   enum stack_source source, __u64 flags)
{
	if (source == STACK_AFTER_PMU)
		flags += markers_to_skip(context, flags);
	__u64 depth = walk->depth & 63;
	int bytes =
		bpf_get_stack(context, walk->stack.callers + depth, KERNEL_STACK_DEPTH * 8, flags);

	walk->depth += bytes > 0 ? (__u32)bytes / 8 : 0;
	if (stack_has_back_chain && !(flags & BPF_F_USER_STACK))
		keep_kernel_callers(walk);
	if (bytes < 0 || bytes == KERNEL_STACK_DEPTH * 8)
		walk_mark_cut(walk);
}

static __always_inline void start_at(struct stack_walk *walk,
				     const volatile struct event_context *registers)
{
	walk->address = registers->ip;
	walk->sp = stack_pointer(registers);
	walk->fp = frame_pointer(registers);
	walk->link = link_register(registers);
}

/*
 * Takes the registers with which the task left user mode. A PMU's sample needs those too, since
 * its own IP is older than the stack. False if they are not those of 64-bit code.
 */
static __always_inline bool start_at_saved(struct workspace *workspace, struct task_struct *task)
{
	struct event_context *saved = (void *)workspace->fault_frames;

	if (bpf_probe_read_kernel(saved, offsetof(struct event_context, period),
				  (void *)saved_registers(task)) ||
	    !in_user_mode(saved) || runs_32_bit_code(saved))
		return false;
	start_at(&workspace->walk, saved);
	return true;
}

static __always_inline enum walk_state walk_user_stack(struct event_context *context,
						       struct workspace *workspace,
						       struct task_struct *task,
						       enum stack_source source)
{
	const bool ip_is_current = source == STACK_AT_INTERRUPT;
	const struct count_key *key = &workspace->record.sample.key;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct stack_walk *walk = &workspace->walk;
	bool is_user = !(key->flags & SAMPLE_IN_KERNEL);

	if (!mm)
		return WALK_ENDED;
	/* The registers are still the old program's. */
	if (!is_user && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return WALK_CUT;
	walk->role = is_user ? ip_is_current ? FRAME_SAMPLED : FRAME_NOTED : FRAME_CALLER;
	if (is_user && ip_is_current && !runs_32_bit_code(context)) {
		start_at(walk, context);
		/* The sample may have been charged to what ran before. */
		walk->address = key->ip;
		walk->sp += key->flags & SAMPLE_IN_CALL ? sizeof(walk->address) : 0;
		/* Joined with the reads of the other branch, these would not pass the verifier. */
		asm volatile("" ::: "memory");
	} else if (!start_at_saved(workspace, task)) {
		walk_in_kernel(context, walk, source,
			       BPF_F_USER_STACK | (is_user ? SKIP_SAMPLED_IP : 0));
		return WALK_ENDED;
	}
	/* A thread that the kernel runs for the process, as for io_uring. */
	if (!walk->address)
		return WALK_ENDED;
	if (stack_has_back_chain)
		walk->first_sp = BPF_CORE_READ(mm, start_stack);
	walk->address_mask = user_address_mask(loader.task_size);
	walk->owner = mix(mix(key->pid, key->instance), BPF_CORE_READ(mm, exec_vm));
	workspace->code.bytes = 0;
	return unwind_stack();
}

/* Replaces the sample's caller with the id of its stack. */
__noinline int store_stack(__u32 generation)
{
	struct workspace *workspace = options.with_stacks ? array_at(&workspaces, 0) : NULL;
	struct counters *counted = workspace ? array_at(&counters, generation) : NULL;

	if (!counted)
		return 0;
	struct stack *stack = &workspace->walk.stack;
	__u64 id = mix(stack->ip_check, (__u64)stack->callers_check << 32);
	void *map = MAP_OF(stacks, generation);

#pragma nounroll
	for (int i = 0; i < STACK_DEPTH && stack->callers[i]; i++)
		id = mix(id, stack->callers[i]);
	if (!bpf_map_lookup_elem(map, &id)) {
		long error = bpf_map_update_elem(map, &id, stack, BPF_NOEXIST);

		if (error && (int)error != -EEXIST)
			counted->lost_stacks++;
	}
	workspace->record.sample.key.caller = id;
	workspace->record.sample.key.flags |= SAMPLE_HAS_STACK;
	return 0;
}

/*
 * Gives the sample its stack. False if the sample has gone to the loader instead, as the record
 * stands. That is woken at once for a mapping, which every later sample would lack too.
 */
static __always_inline bool capture_stack(struct event_context *context,
					  struct workspace *workspace, __u32 generation,
					  enum stack_source source, bool is_urgent)
{
	struct count_key *key = &workspace->record.sample.key;
	struct stack_walk *walk = &workspace->walk;

	/* A failed read clears it, in fewer instructions than memset. */
	bpf_probe_read_user(walk, sizeof(*walk), (void *)-1);
	if (key->flags & SAMPLE_IN_KERNEL)
		walk_in_kernel(context, walk, source, SKIP_SAMPLED_IP);
	enum walk_state state =
		walk_user_stack(context, workspace, (void *)bpf_get_current_task(), source);

	if (state == WALK_LACKS_RULE &&
	    send_stack(is_urgent || (walk->role != FRAME_NOTED && !walk->came_by_chain)))
		return false;
	if (state == WALK_ENDED)
		key->return_slot = RETURN_SLOT_NONE;
	else
		walk_give_up(walk, key);
	store_stack(generation);
	return true;
}
