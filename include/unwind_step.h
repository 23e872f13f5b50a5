/* One step of a walk. BPF takes it on the live stack, and the loader on a copy. */
#pragma once

#include "unwind_rule.h"

enum {
	LARGEST_JIT_FRAME_BYTES = 1 << 20,
	BACK_CHAIN_LINK_SLOT = 16,
	LARGEST_ROOT_FRAME_BYTES = 512,
};

/* bpf/arch/ and user/arch/ define it. */
extern const _Bool stack_has_back_chain; // NOLINT(readability-redundant-declaration)

/* The includer defines it. 0 if that word cannot be read. */
static __u64 stack_word(const void *source, __u64 address);

/* The frame's code lies in a mapping with this bias. False if the stack is full. */
static inline int walk_note_frame(struct stack_walk *walk, __u64 bias)
{
	__u64 depth = walk->depth;

	if (walk->role == FRAME_SAMPLED)
		walk->stack.ip_check = bias_check(bias);
	if (walk->role == FRAME_CALLER) {
		if (depth >= STACK_DEPTH - 1)
			return 0;
		walk->stack.callers[depth] = walk->address + 1;
		walk->stack.callers_check += bias_check(bias);
		walk->depth = depth + 1;
	}
	walk->role = FRAME_NOTED;
	return 1;
}

static inline void walk_mark_cut(struct stack_walk *walk)
{
	walk->stack.callers[walk->depth++ % STACK_DEPTH] = STACK_CUT;
}

/* Cuts it. If it has found no caller, the one that was guessed for `key` stands. */
static inline void walk_give_up(struct stack_walk *walk, struct count_key *key)
{
	if (key->return_slot && key->caller && !walk->depth) {
		walk->stack.callers[0] = key->caller;
		walk->stack.ip_check = 0;
		walk->depth = 1;
	} else {
		key->return_slot = RETURN_SLOT_NONE;
	}
	walk_mark_cut(walk);
}

/* Where there is a link register, it is saved after the frame pointer. */
static inline enum walk_state walk_over_signal(struct stack_walk *walk,
					       const struct unwind_rule *rule, const void *source)
{
	walk->address = stack_word(source, walk->sp + rule->return_offset);
	walk->fp = stack_word(source, walk->sp + rule->fp_offset);
	walk->link = stack_word(source, walk->sp + rule->fp_offset + 8);
	walk->sp = stack_word(source, walk->sp + rule->cfa_offset);
	walk->came_by_fp = walk->came_by_chain = 0;
	return walk->address ? WALK_GOES_ON : WALK_CUT;
}

static inline enum walk_state walk_return(struct stack_walk *walk, __u64 cfa, __s32 return_offset,
					  __s32 fp_offset, const void *source)
{
	__u64 address = return_offset ? stack_word(source, cfa + return_offset) : walk->link;

	if (fp_offset)
		walk->fp = stack_word(source, cfa + fp_offset);
	address &= walk->address_mask;
	walk->address = address - 1;
	walk->sp = cfa;
	walk->link = 0;
	return address >= STACK_PAGE_BYTES ? WALK_GOES_ON : WALK_CUT;
}

/* A frame record is the caller's frame pointer and the return address. Null ends a chain. */
static inline enum walk_state walk_along_chain(struct stack_walk *walk, int is_jit,
					       const void *source)
{
	if (is_jit && walk->fp - walk->sp > LARGEST_JIT_FRAME_BYTES)
		return WALK_CUT;
	if (!walk->fp || walk->fp % 8)
		return !walk->fp && walk->came_by_fp ? WALK_ENDED : WALK_CUT;
	walk->came_by_fp = walk->came_by_chain = 1;
	return walk_return(walk, walk->fp + 16, -8, -16, source);
}

/* Null ends a thread's chain. A process's first function jumps on, with no return address. */
static inline enum walk_state walk_back_chain(struct stack_walk *walk,
					      const struct unwind_rule *rule, const void *source)
{
	int follows_rule = rule && walk->link;
	__u64 cfa = walk->sp;

	if (!follows_rule || rule->kind == UNWIND_BACK_CHAIN) {
		cfa = stack_word(source, walk->sp);
		if (cfa <= walk->sp || cfa % 16 ||
		    (!rule && cfa - walk->sp > LARGEST_JIT_FRAME_BYTES))
			return !cfa && rule && !walk->link ? WALK_ENDED : WALK_CUT;
	}
	walk->came_by_chain = !rule;
	if (walk_return(walk, cfa, follows_rule ? rule->return_offset : BACK_CHAIN_LINK_SLOT, 0,
			source) == WALK_GOES_ON)
		return WALK_GOES_ON;
	return walk->first_sp - cfa < LARGEST_ROOT_FRAME_BYTES ? WALK_ENDED : WALK_CUT;
}

static inline enum walk_state walk_by_rule(struct stack_walk *walk, const struct unwind_rule *rule,
					   const void *source)
{
	__u64 cfa = (rule->kind == UNWIND_FROM_FP ? walk->fp : walk->sp) + rule->cfa_offset;

	/* Then only the frame's own record tells where it is. */
	if (walk->came_by_chain && rule->needs_exact_sp) {
		if (rule->return_offset != rule->fp_offset + 8)
			return WALK_CUT;
		cfa = walk->fp - rule->fp_offset;
	}
	walk->came_by_fp = rule->kind == UNWIND_FROM_FP;
	walk->came_by_chain = 0;
	return walk_return(walk, cfa, rule->return_offset, rule->fp_offset, source);
}

/* Moves to the caller's frame. `rule` is NULL in JIT code. */
static inline enum walk_state walk_step(struct stack_walk *walk, const struct unwind_rule *rule,
					const void *source)
{
	walk->role = FRAME_CALLER;
	if (stack_has_back_chain && (!rule || rule->kind >= UNWIND_BACK_CHAIN))
		return walk_back_chain(walk, rule, source);
	if (!rule || rule->kind == UNWIND_CHAIN)
		return walk_along_chain(walk, !rule, source);
	if (rule->kind == UNWIND_FROM_SP || rule->kind == UNWIND_FROM_FP)
		return walk_by_rule(walk, rule, source);
	if (rule->kind == UNWIND_SIGNAL)
		return walk_over_signal(walk, rule, source);
	return rule->kind == UNWIND_ROOT ? WALK_ENDED : WALK_CUT;
}
