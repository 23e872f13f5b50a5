/* The state at the start of a block: from the function's entry, or from the blocks before it. */
#include <string.h>

#include "types/flow.h"

enum {
	LOOP_MAX_STEP_BYTES = 1 << 16,
	LOOP_FRESH_VISITS = 4,
};

/* Names the unknown that a join makes in one register or slot, apart from instructions' names. */
static uint32_t join_origin(uint32_t block, uint32_t cell)
{
	return (uint32_t)((((uint64_t)block << 32 | cell) + 1) * 0x9e3779b97f4a7c15ULL >> 32) |
	       1U << 31;
}

static void drop_base(struct value *value)
{
	if (!value->base)
		return;
	if (!value->pointee)
		value->miss = value->base == BASE_FRAME ? TYPE_MISS_STACK_TEMPORARY
							: TYPE_MISS_UNNAMED_DATA;
	value->base = BASE_NONE;
	value->origin = 0;
	value->scale = 1;
}

struct value point_join_values(struct flow_point *at, struct value a, struct value b, bool loops,
			       uint32_t origin)
{
	uint64_t distance = (uint64_t)b.number - (uint64_t)a.number;
	bool same_base = a.base == b.base && a.origin == b.origin;

	if (same_base &&
	    (!distance || (loops && distance + LOOP_MAX_STEP_BYTES < 2ULL * LOOP_MAX_STEP_BYTES)))
		return value_join(&a, &b, origin);
	storage_locate(at, &a);
	storage_locate(at, &b);
	drop_base(&a);
	drop_base(&b);
	return value_join(&a, &b, origin);
}

/*
 * Whether a join has made `a` so vague that `b` cannot change it. That is the usual case where
 * hundreds of paths meet, as at each case of an interpreter.
 */
static bool absorbs(const struct value *a, const struct value *b, uint32_t origin)
{
	const int vague_flags = (a->flags & VALUE_DESCENDS) | (a->flags & b->flags & VALUE_INTEGER);

	return a->origin == origin && a->scale == 1 && a->flags == vague_flags &&
	       !(a->number | a->offset | a->stride | a->inner_stride | a->base | a->evidence |
		 a->evidence_insn | a->via | a->source) &&
	       !a->pointee && !a->declared && !a->variable &&
	       !(b->flags & ~a->flags & (VALUE_DESCENDS | VALUE_DIFFERENCE)) &&
	       (a->miss || (!b->miss && !b->pointee && !b->base));
}

static value_id join_cells(struct flow_point *at, value_id a, value_id b, bool loops, uint32_t cell)
{
	struct values *values = &at->flow->values;
	uint32_t origin = join_origin(at->block, cell);
	struct value joined;

	if (absorbs(&values->items[a], &values->items[b], origin))
		return a;
	joined = point_join_values(at, values_get(values, a), values_get(values, b), loops, origin);
	return a && value_equals(&joined, &values->items[a]) ? a : values_add(values, &joined);
}

static void join_slots(struct flow_point *at, const struct state *other, bool loops)
{
	const struct stack_slot *match = other->slots, *end = match + other->slot_count;
	struct state *state = &at->state;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < state->slot_count; i++) {
		struct stack_slot slot = state->slots[i];

		while (match < end && slot_is_before(match, slot.anchor, slot.offset))
			match++;
		if (match == end || match->anchor != slot.anchor || match->offset != slot.offset ||
		    match->bytes != slot.bytes)
			continue;
		if (slot.value != match->value)
			slot.value = join_cells(at, slot.value, match->value, loops,
						((uint32_t)slot.offset << 8 | 0xff) ^ slot.anchor);
		state->slots[kept++] = slot;
	}
	state->slot_count = kept;
}

static void join_state(struct flow_point *at, const struct state *other, bool loops)
{
	value_id registers[REGISTER_COUNT];

	join_slots(at, other, loops);
	/* Stack variables are found through the registers, so those change last. */
	memcpy(registers, at->state.registers, sizeof(registers));
	for (uint32_t first = 0; first < REGISTER_COUNT; first += REGISTER_GROUP) {
		if (state_group_is_blank(&at->state, first) &&
		    (first >= REGISTER_VECTOR || state_group_is_blank(other, first)))
			continue;
		for (uint32_t reg = first; reg < first + REGISTER_GROUP; reg++) {
			value_id a = registers[reg], b = other->registers[reg];

			if (a != b)
				registers[reg] = reg < REGISTER_VECTOR || (a && b)
							 ? join_cells(at, a, b, loops, reg)
							 : 0;
		}
	}
	memcpy(at->state.registers, registers, sizeof(registers));
}

static void start_blank(struct flow_point *at)
{
	memset(&at->state, 0, offsetof(struct state, slots));
	for (register_set left = at->flow->general_registers; left; left &= left - 1) {
		unsigned int reg = __builtin_ctzll(left);

		point_set(at, reg, value_unknown(join_origin(at->block, reg)));
	}
}

static void start_function(struct flow_point *at)
{
	const struct abi *abi = at->flow->function->abi;

	start_blank(at);
	point_set(at, abi->sp,
		  (struct value){ .base = BASE_FRAME, .number = -abi->entry_cfa_offset });
	calls_seed_parameters(at);
	seeds_apply_at_entry(at);
}

/* The unwind table knows the frame where the paths do not: in a handler, or after alloca. */
static void recover_frame(struct flow_point *at)
{
	const struct abi *abi = at->flow->function->abi;
	struct value sp = point_get(at, abi->sp);
	struct frame_rule rule;

	if (value_is_slot(&sp))
		return;
	point_set(at, abi->sp,
		  (struct value){ .base = BASE_FRAME, .origin = join_origin(at->block, abi->sp) });
	if (binary_frame_rule(at->flow->scope.binary, at->insn->address, &rule))
		point_set(at, abi->register_from_dwarf(rule.dwarf_register),
			  (struct value){ .base = BASE_FRAME,
					  .number = (int64_t) - (uint64_t)rule.offset });
}

/* Code that nothing is seen to reach knows too little to have a say about the rest. */
static const struct block_facts *source_of(const struct flow_point *at, uint32_t which)
{
	const struct function *function = at->flow->function;
	const struct block *block = &function->blocks.items[at->block];
	const struct block_facts *source =
		&at->flow->blocks[function->predecessors[block->first_predecessor + which]];

	return source->exit && source->is_orphaned == at->flow->blocks[at->block].is_orphaned
		       ? source
		       : NULL;
}

/* Joins start afresh at each visit, which is most precise, but need not end. Then they add up. */
static void settle(struct flow_point *at, struct block_facts *own)
{
	struct state fresh;

	if (++own->loop_visits <= LOOP_FRESH_VISITS)
		return;
	if (own->entry) {
		state_restore(&fresh, &at->state);
		state_restore(&at->state, own->entry);
		join_state(at, &fresh, true);
	}
	state_save(&own->entry, &at->state);
}

void point_enter(struct flow_point *at, uint32_t block)
{
	const struct function *function = at->flow->function;
	struct block_facts *own = &at->flow->blocks[block];
	const struct block_facts *first = NULL;
	bool heads_loop = false;
	uint32_t count = function->blocks.items[block].predecessor_count;

	at->block = block;
	at->insn = block_first(function, &function->blocks.items[block]);
	for (uint32_t i = 0; i < count && !own->is_root; i++) {
		const struct block_facts *source = source_of(at, i);

		if (source && (!first || source->rank < first->rank))
			first = source;
	}
	if (function->blocks.items[block].flags & BLOCK_ENTRY)
		start_function(at);
	else if (!first || (at->flow->forgets_at_joins && count > 1))
		start_blank(at);
	else
		state_restore(&at->state, first->exit);
	for (uint32_t i = 0; i < count && !at->flow->forgets_at_joins; i++) {
		const struct block_facts *source = source_of(at, i);

		if (source && source != first)
			join_state(at, source->exit, source->rank >= own->rank);
		heads_loop |= source && source->rank >= own->rank;
	}
	if (heads_loop)
		settle(at, own);
	recover_frame(at);
	storage_fix_registers(at);
}
