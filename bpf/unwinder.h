/*
 * Walks a user stack by the rules that the loader has published. The functions that are not static
 * are verified once, and not for each turn of a loop.
 */
#pragma once

#include "arch.h"
#include "unwind_step.h"

enum {
	AMPLE_STACK_BYTES = 256 << 10, /* in the ring: these repay a wake-up */
};

ARRAY_MAP(code_slots, BPF_MAP_TYPE_ARRAY, struct code_slot, CODE_SLOTS, BPF_F_MMAPABLE);
ARRAY_MAP(unwind_rules, BPF_MAP_TYPE_ARRAY, struct unwind_set, UNWIND_SETS, BPF_F_MMAPABLE);

static __always_inline __u64 stack_word(const void *source __attribute__((unused)), __u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Leaves the mapping of the walk's frame in the workspace, where the last one is tried first. */
static __always_inline bool find_code(struct workspace *workspace)
{
	const struct stack_walk *walk = &workspace->walk;
	struct mapped_code *code = &workspace->code;

	if (walk->address - code->start < code->bytes)
		return true;
	struct code_slot *slot =
		array_at(&code_slots, workspace->record.sample.key.pid % CODE_SLOTS);

	for (int i = 0; slot && i < CODE_SLOT_MAPPINGS; i++) {
		*code = slot->mappings[i];
		asm volatile("" ::: "memory"); /* use the copy, never the shared entry */
		if (walk->address - code->start < code->bytes &&
		    mapped_code_owner(code) == walk->owner)
			return true;
	}
	return false;
}

static __always_inline bool find_rule(__u64 place, struct unwind_entry *entry)
{
	struct unwind_set *set = array_at(&unwind_rules, unwind_set_index(place));

	for (int way = 0; set && way < UNWIND_WAYS; way++) {
		*entry = set->ways[way];
		asm volatile("" ::: "memory");
		if (unwind_entry_holds(entry, place))
			return true;
	}
	return false;
}

/* Returns an enum walk_state. */
__noinline int unwind_frame(void)
{
	struct workspace *workspace = options.with_stacks ? array_at(&workspaces, 0) : NULL;

	if (!workspace || !find_code(workspace))
		return WALK_LACKS_RULE;
	struct stack_walk *walk = &workspace->walk;
	__u64 bias = workspace->code.bias;

	if (!walk_note_frame(walk, bias))
		return WALK_CUT;
	if (!bias)
		return walk_step(walk, NULL, NULL);
	return find_rule(walk->address + bias, &workspace->rule)
		       ? walk_step(walk, &workspace->rule.rule, NULL)
		       : WALK_LACKS_RULE;
}

/* The same, from the walk's frame on. */
__noinline int unwind_stack(void)
{
	if (!options.with_stacks)
		return WALK_CUT;
#pragma nounroll
	for (int i = 0; i <= STACK_DEPTH; i++) {
		int state = unwind_frame();

		if (state != WALK_GOES_ON)
			return state;
	}
	return WALK_CUT;
}

/* From `start` up to the first thread's arguments, or another's own block, which lie above. */
static __always_inline __u64 bytes_to_copy(__u64 start)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 to_arguments = BPF_CORE_READ(task, mm, start_stack) - start;
	__u64 to_block = thread_block(task) - start;

	if (to_arguments < MOST_COPIED_BYTES)
		return to_arguments;
	return to_block < MOST_COPIED_BYTES ? to_block : MOST_COPIED_BYTES;
}

/* `room` must be a constant. Loops in its place would take the verifier ten times as long. */
static __always_inline bool send_stack_in(const __u32 room, struct workspace *workspace,
					  __u64 bytes, __u64 wakeup)
{
	struct stack_miss *miss = bpf_ringbuf_reserve(&ring, sizeof(*miss) + room, 0);

	if (!miss)
		return false;
	miss->kind = RING_STACK;
	miss->copy_start = workspace->walk.sp & -STACK_PAGE_BYTES;
	miss->copy_bytes = bytes;
	bpf_probe_read_kernel(&miss->record, sizeof(miss->record), &workspace->record);
	bpf_probe_read_kernel(&miss->walk, sizeof(miss->walk), &workspace->walk);
	/* Page by page, since a large buffer on the stack may never have been touched. */
#pragma unroll
	for (__u32 at = 0; at < room; at += STACK_PAGE_BYTES)
		if (at < miss->copy_bytes)
			bpf_probe_read_user(miss->copy + at, STACK_PAGE_BYTES,
					    (void *)(miss->copy_start + at));
		else
			break;
	bpf_ringbuf_submit(miss, wakeup);
	return true;
}

/*
 * Hands the sample to the loader, which finishes its walk. False if the ring has no room: a quarter
 * of it is left to other records.
 */
__noinline int send_stack(int is_urgent)
{
	struct workspace *workspace = options.with_stacks ? array_at(&workspaces, 0) : NULL;

	if (!workspace)
		return false;
	__u64 bytes = bytes_to_copy(workspace->walk.sp & -STACK_PAGE_BYTES);
	__u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	__u64 wakeup =
		is_urgent || waiting > AMPLE_STACK_BYTES ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

	if (waiting > bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4 * 3)
		return false;
	if (bytes <= MOST_COPIED_BYTES / 8)
		return send_stack_in(MOST_COPIED_BYTES / 8, workspace, bytes, wakeup);
	if (bytes <= MOST_COPIED_BYTES / 4)
		return send_stack_in(MOST_COPIED_BYTES / 4, workspace, bytes, wakeup);
	if (bytes <= MOST_COPIED_BYTES / 2)
		return send_stack_in(MOST_COPIED_BYTES / 2, workspace, bytes, wakeup);
	return send_stack_in(MOST_COPIED_BYTES, workspace, bytes, wakeup);
}
