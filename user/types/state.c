#include "types/state.h"

#include <string.h>

#include "util/bisect.h"

/* Only this many of its bytes are in use: saved copies are cut to that. */
static size_t state_bytes(const struct state *state)
{
	return offsetof(struct state, slots) + state->slot_count * sizeof(state->slots[0]);
}

bool state_save(struct state **saved, const struct state *state)
{
	size_t bytes = state_bytes(state);

	if (!*saved || (*saved)->slot_count != state->slot_count)
		*saved = mem_resize(*saved, bytes, 1);
	else if (memcmp(*saved, state, bytes) == 0)
		return false;
	memcpy(*saved, state, bytes);
	return true;
}

void state_restore(struct state *state, const struct state *saved)
{
	memcpy(state, saved, state_bytes(saved));
}

/* How many slots come before that place. */
static uint32_t slots_before(const struct state *state, uint32_t anchor, int64_t offset)
{
	return bisect(at, state->slot_count, slot_is_before(&state->slots[at], anchor, offset));
}

const struct stack_slot *state_slot(const struct state *state, uint32_t anchor, int64_t offset)
{
	uint32_t index = slots_before(state, anchor, offset);
	const struct stack_slot *slot = &state->slots[index];

	return index < state->slot_count && slot->anchor == anchor && slot->offset == offset ? slot
											     : NULL;
}

const struct stack_slot *state_slot_around(const struct state *state, const struct value *address)
{
	uint32_t after = slots_before(state, address->origin, wrapping_add(address->number, 1));
	const struct stack_slot *slot = after ? &state->slots[after - 1] : NULL;

	return slot && slot->anchor == address->origin &&
			       (uint64_t)address->number - slot->offset < slot->bytes
		       ? slot
		       : NULL;
}

void state_forget(struct state *state, const struct value *address, uint64_t bytes)
{
	int64_t end = wrapping_add(address->number, (int64_t)bytes);
	uint32_t kept = 0;

	for (uint32_t i = 0; i < state->slot_count; i++) {
		const struct stack_slot *slot = &state->slots[i];

		if (slot->anchor != address->origin || slot->offset >= end ||
		    (int64_t)slot->offset + slot->bytes <= address->number)
			state->slots[kept++] = *slot;
	}
	state->slot_count = kept;
}

void state_store(struct state *state, const struct value *address, uint32_t bytes, value_id value)
{
	uint32_t index;

	state_forget(state, address, bytes);
	if (!value ||
	    state->slot_count >= (bytes > 8 ? STATE_MAX_SLOTS * 2 / 3 : STATE_MAX_SLOTS) ||
	    address->number != (int32_t)address->number)
		return;
	index = slots_before(state, address->origin, address->number);
	memmove(&state->slots[index + 1], &state->slots[index],
		(state->slot_count++ - index) * sizeof(state->slots[0]));
	state->slots[index] =
		(struct stack_slot){ address->origin, (int32_t)address->number, bytes, value };
}
