/* The values of one function, each once. A general table takes three times as long. */
#pragma once

#include "types/value.h"

typedef uint32_t value_id; /* 0 is an unknown that is not followed */

struct value_slot {
	uint32_t hash;
	value_id id;
};

struct values {
	struct value *items; /* by id; adding may move them */
	uint32_t count, capacity;
	struct value_slot *slots; /* twice `capacity` of them */
};

void values_init(struct values *values, size_t expected_count);
void values_clear(struct values *values);
value_id values_add(struct values *values, const struct value *value);

static inline struct value values_get(const struct values *values, value_id id)
{
	return values->items[id];
}
