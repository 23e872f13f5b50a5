/* The registers and stack slots at one point. Values are interned, so a state is only their ids. */
#pragma once

#include "insn/insn.h"
#include "types/values.h"

enum {
	STATE_MAX_SLOTS = 96,
	REGISTER_GROUP = 16,
};

struct stack_slot {
	uint32_t anchor; /* the `origin` of its address */
	int32_t offset;
	uint32_t bytes;
	value_id value;
};

struct state {
	value_id registers[REGISTER_COUNT];
	uint32_t slot_count;
	struct stack_slot slots[STATE_MAX_SLOTS]; /* by anchor, then by offset */
};

/* Makes `*saved` a copy of `state`, and tells whether that changed it. */
bool state_save(struct state **saved, const struct state *state);
void state_restore(struct state *state, const struct state *saved);

static inline bool slot_is_before(const struct stack_slot *slot, uint32_t anchor, int64_t offset)
{
	return slot->anchor != anchor ? slot->anchor < anchor : slot->offset < offset;
}

const struct stack_slot *state_slot(const struct state *state, uint32_t anchor, int64_t offset);
/* The one that has the byte at this address. */
const struct stack_slot *state_slot_around(const struct state *state, const struct value *address);
/* Forgets the slots that overlap these bytes of the frame. */
void state_forget(struct state *state, const struct value *address, uint64_t bytes);
void state_store(struct state *state, const struct value *address, uint32_t bytes, value_id value);

/* Most vector registers hold nothing that we follow, so they are passed over in groups. */
static inline bool state_group_is_blank(const struct state *state, uint32_t first)
{
	const value_id *group = &state->registers[first];
	value_id any = 0;

	for (int i = 0; i < REGISTER_GROUP; i++)
		any |= group[i];
	return !any;
}

/* The registers and then the slots. */
static inline uint32_t state_cell_count(const struct state *state)
{
	return REGISTER_COUNT + state->slot_count;
}

static inline value_id *state_cell(struct state *state, uint32_t index)
{
	return index < REGISTER_COUNT ? &state->registers[index]
				      : &state->slots[index - REGISTER_COUNT].value;
}
