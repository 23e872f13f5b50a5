#include "types/values.h"

static void resize(struct values *values, uint32_t capacity)
{
	struct value_slot *old = values->slots;
	uint32_t mask = capacity * 2 - 1;

	values->items = mem_resize(values->items, capacity, sizeof(*values->items));
	values->slots = mem_alloc((size_t)capacity * 2, sizeof(*values->slots));
	for (size_t i = 0; i < (size_t)values->capacity * 2; i++) {
		uint32_t at = old[i].hash & mask;

		if (!old[i].id)
			continue;
		while (values->slots[at].id)
			at = (at + 1) & mask;
		values->slots[at] = old[i];
	}
	values->capacity = capacity;
	free(old);
}

void values_init(struct values *values, size_t expected_count)
{
	uint32_t capacity = 64;

	while (capacity < expected_count)
		capacity *= 2;
	*values = (struct values){ .count = 1 };
	resize(values, capacity);
	values->items[0] = value_unknown(0);
}

void values_clear(struct values *values)
{
	free(values->items);
	free(values->slots);
}

/* It reads members one by one, as they were just written: a wider load would have to wait. */
static uint32_t hash_of(const struct value *value)
{
	uint64_t sum =
		(uint64_t)value->number * 0x9e3779b97f4a7c15ULL +
		(uint64_t)value->offset * 0xc2b2ae3d27d4eb4fULL +
		(uintptr_t)value->pointee * 0x165667b19e3779f9ULL +
		(uintptr_t)value->declared * 0x85ebca77c2b2ae63ULL +
		(uintptr_t)value->variable * 0x27d4eb2f165667c5ULL +
		(value->origin + ((uint64_t)value->evidence_insn << 32)) * 0xff51afd7ed558ccdULL +
		value->stride * 0xd6e8feb86659fd93ULL + (uint32_t)value->scale * 257ULL +
		value->flags +
		(value->via + ((uint64_t)value->source << 32)) * 0xc4ceb9fe1a85ec53ULL;

	return (sum ^ sum >> 32) * 0x9e3779b97f4a7c15ULL >> 32;
}

value_id values_add(struct values *values, const struct value *value)
{
	uint32_t hash = hash_of(value), mask = values->capacity * 2 - 1, at = hash & mask;
	value_id id;

	for (; (id = values->slots[at].id); at = (at + 1) & mask) {
		if (values->slots[at].hash == hash && value_equals(&values->items[id], value))
			return id;
	}
	id = values->count++;
	values->slots[at] = (struct value_slot){ hash, id };
	values->items[id] = *value;
	if (values->count == values->capacity)
		resize(values, values->capacity * 2);
	return id;
}
