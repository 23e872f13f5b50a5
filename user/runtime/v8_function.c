/* A function's name and place. Once it has been compiled, its ScopeInfo has them. */
#include "runtime/identifier.h"
#include "runtime/v8.h"

enum {
	MAX_INLINE_LOCALS = 75, /* from this many on, their names are in one hash table */
};

static uint64_t scope_slot(struct remote *remote, uint64_t scope, uint64_t index)
{
	return v8_field(remote, scope, (index + 1) * V8_WORD);
}

static bool read_name(const struct v8 *v8, struct remote *remote, uint64_t string, char *name)
{
	if (v8_read_string(v8, remote, string, name, V8_NAME_BYTES)) {
		bool is_accessor = starts_with(name, "get ") || starts_with(name, "set ");

		if (is_identifier(is_accessor ? name + strlen("get ") : name, "$#."))
			return true;
	}
	name[0] = 0;
	return false;
}

/*
 * After the locals' names and flags come the function's name, its slot, and the name that V8 has
 * inferred. The position follows, unless it has a place before the locals.
 */
static void read_scope(const struct v8 *v8, struct remote *remote, uint64_t scope,
		       struct v8_function *function)
{
	uint64_t count_at = v8->scope_local_count;
	uint64_t locals = (uint32_t)v8_smi(scope_slot(remote, scope, count_at));
	uint64_t name_at = v8->scope_locals + locals + (locals < MAX_INLINE_LOCALS ? locals : 1);
	bool has_early_position = (uint64_t)v8->scope_locals > count_at + 1;
	uint64_t position =
		scope_slot(remote, scope, has_early_position ? count_at + 1 : name_at + 3);

	if (!read_name(v8, remote, scope_slot(remote, scope, name_at), function->name))
		read_name(v8, remote, scope_slot(remote, scope, name_at + 2), function->name);
	if (!(uint32_t)position)
		function->position = v8_smi(position);
}

struct v8_function v8_read_function(const struct v8 *v8, struct remote *remote, uint64_t shared)
{
	struct v8_function function = { .position = -1 };
	uint64_t name = v8_field(remote, shared, v8->shared_name);

	if (v8_type_of(v8, remote, name) == v8->scope_type)
		read_scope(v8, remote, name, &function);
	else
		read_name(v8, remote, name, function.name);
	return function;
}

uint64_t v8_script_of(const struct v8 *v8, struct remote *remote, uint64_t shared)
{
	return v8_field_of_type(v8, remote, shared, v8->shared_script, v8->script_type);
}
