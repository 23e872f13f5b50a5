#include "insn/script_writer.h"

static struct action *last_action(struct script *script)
{
	return &script->items[script->count - 1];
}

/* A number that is added to a register needs no action of its own. */
static bool add_to_last(struct script *script, int64_t number)
{
	int64_t sum;

	if (!script->count || last_action(script)->code != ACTION_SET ||
	    __builtin_add_overflow(last_action(script)->number, number, &sum) ||
	    sum != (int16_t)sum)
		return false;
	last_action(script)->number = (int16_t)sum;
	return true;
}

void script_add(struct script *script, enum action_op op, unsigned int source, int64_t number)
{
	int16_t low = (int16_t)number;

	if (op == ACTION_ADD && source == RECIPE_REGISTER_NONE &&
	    (!number || add_to_last(script, number)))
		return;
	if (number != low)
		script_add_number(script, ACTION_HIGH, (int64_t)((uint64_t)number - low) >> 16);
	if (script->count <= MOST_ACTIONS)
		script->items[script->count++] = (struct action){ op, source, low };
}

void script_narrow(struct script *script, unsigned int bytes, bool is_signed)
{
	if (bytes >= 8)
		return;
	unsigned int width = (WIDTH_8 + __builtin_ctz(bytes)) | (is_signed ? WIDTH_SIGNED : 0);

	if (last_action(script)->code >> ACTION_OP_BITS == width)
		return;
	if (action_bytes(*last_action(script)) < bytes)
		script_add_number(script, ACTION_OR, 0);
	last_action(script)->code = action_op(*last_action(script)) | width << ACTION_OP_BITS;
}

void script_combine(struct script *script, enum action_op op, size_t start)
{
	while (start + 1 < script->count && script->items[start].code == ACTION_HIGH)
		start++;
	if (start + 1 == script->count && last_action(script)->code == ACTION_SET)
		last_action(script)->code = op;
	else
		script_add(script, op, ACTION_KEPT, 0);
}

size_t script_to_parts(const struct script *script, struct recipe parts[SCRIPT_PARTS])
{
	size_t count = script->count / ACTIONS_IN_PART + 1;

	for (size_t i = 0; i < count; i++)
		parts[i] = (struct recipe){ 0 };
	for (size_t i = 0; i < script->count; i++)
		parts[i / ACTIONS_IN_PART].actions[i % ACTIONS_IN_PART] = script->items[i];
	return count;
}
