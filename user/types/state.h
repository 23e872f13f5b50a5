/* The registers and stack slots at one point. Values are interned, so a state is only their ids. */
#pragma once

#include "insn/insn.h"
#include "types/value.h"
#include "util/table.h"

enum {
	STATE_MAX_SLOTS = 96
};

typedef uint32_t value_id; /* 0 is an unknown that is not followed */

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

/* `values` is a TABLE_SET of struct value. */
static inline value_id values_add(struct table *values, const struct value *value)
{
	return table_intern(values, value);
}

static inline struct value values_get(const struct table *values, value_id id)
{
	return id ? ((const struct value *)values->records)[id - 1] : value_unknown(0);
}

/* Makes `*saved` a copy of `state`, and tells whether that changed it. */
bool state_save(struct state **saved, const struct state *state);
void state_restore(struct state *state, const struct state *saved);

const struct stack_slot *state_slot(const struct state *state, uint32_t anchor, int64_t offset);
/* Forgets the slots that overlap these bytes of the frame. */
void state_forget(struct state *state, const struct value *address, uint64_t bytes);
void state_store(struct state *state, const struct value *address, uint32_t bytes, value_id value);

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
