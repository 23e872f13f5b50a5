/* A script, while it is written. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recipe.h"

enum {
	MOST_ACTIONS = ACTIONS_IN_PART * SCRIPT_PARTS - 1, /* and one ACTION_END */
};

/* A zeroed one is empty. Lowering `count` takes actions back. Past MOST_ACTIONS they are useless.
 */
struct script {
	struct action items[MOST_ACTIONS + 1];
	size_t count;
	bool needs_memory; /* for an address, which a miss cannot get */
};

void script_add(struct script *script, enum action_op op, unsigned int source, int64_t number);

static inline void script_add_number(struct script *script, enum action_op op, int64_t number)
{
	script_add(script, op, RECIPE_REGISTER_NONE, number);
}

/* Has the last action leave, or test, only so many bytes. */
void script_narrow(struct script *script, unsigned int bytes, bool is_signed);
/* Applies `op` to the value that was there at the action `start`, and to the one made since. */
void script_combine(struct script *script, enum action_op op, size_t start);

/* Cuts them into the recipes that hold them, and returns how many. */
size_t script_to_parts(const struct script *script, struct recipe parts[SCRIPT_PARTS]);
