#include "insn/way_address.h"

#include <sys/param.h>

#include "insn/address.h"
#include "insn/blocks.h"
#include "insn/bound.h"
#include "insn/chase.h"
#include "insn/step_back.h"

enum {
	MOST_JOINED_ACTIONS = 14, /* for one address of several */
	MOST_LONE_ACTIONS = MOST_ACTIONS - 4,
	/* All of it is on one size of page, as a rule, and stays in a cache. */
	SMALL_TABLE_BYTES = 64 << 10,
};

struct search {
	struct script *script;
	const struct function *function;
	const struct path *path;
	const struct insn *access;
	unsigned int index; /* of the access, in the path */
	size_t start, limit;
	bool needs_proof;
};

/* The operand that has, at the sample, what the access moved. */
static const struct operand *moved_value(const struct insn *access)
{
	const struct operand *value = access->kind == INSN_LOAD ? &access->dst : &access->a;

	if ((access->kind != INSN_LOAD && access->kind != INSN_STORE) || insn_is_gather(access))
		return NULL;
	if (access->kind == INSN_STORE && value->kind == OPERAND_IMMEDIATE)
		return access->memory.bytes <= 8 ? value : NULL;
	return value->reg < REGISTER_VECTOR && (access->kind == INSN_LOAD ||
						!(access->written & register_bit(value->reg)))
		       ? value
		       : NULL;
}

static void add_test(struct script *script, enum action_op op, const struct insn *access)
{
	const struct operand *value = moved_value(access);

	if (access->kind == INSN_JUMP)
		script_add(script, op, RECIPE_REGISTER_IP, 0);
	if (!value)
		return;
	if (value->kind == OPERAND_IMMEDIATE)
		script_add_number(script, op, value->immediate);
	else
		script_add(script, op, value->reg, 0);
	script_narrow(script, MIN(access->a.bytes, access->memory.bytes), false);
}

static bool try_formula(struct search *search, const struct path *path, enum reach reach,
			const struct memory_operand *memory)
{
	struct formula formula = { path, search->script, .reach = reach };
	const struct insn *access = search->access;
	bool is_field = memory->base != REGISTER_NONE &&
			memory->base != search->function->abi->sp && !memory->segment &&
			!insn_is_gather(access);

	search->script->count = search->start;
	if (!formula_base(&formula, search->index, memory, 8))
		return false;
	script_add_number(search->script, is_field ? ACTION_FIELD : ACTION_ADD,
			  (int64_t)insn_displacement(access, path->ip));
	if (!formula_add_index(&formula, search->index, memory, 8) ||
	    search->script->count > search->limit)
		return false;
	search->needs_proof =
		formula.may_be_stale || (search->function->is_excerpt && formula.tries);
	if (search->needs_proof &&
	    (!moved_value(access) || memory != &access->memory || reach == REACH_AHEAD))
		return false;
	search->script->needs_memory |= formula.has_loaded || search->needs_proof;
	return true;
}

static bool find_exact(struct search *search)
{
	const struct insn *access = search->access;

	if (access->flags & INSN_HAS_MEMORY)
		return try_formula(search, search->path, REACH_REGISTERS, &access->memory) ||
		       try_formula(search, search->path, REACH_MEMORY, &access->memory);
	struct recipe recipe =
		recipe_after_access(search->function, access, access, search->path->ip);

	script_add(search->script, ACTION_SET, recipe.address.base, recipe.address.displacement);
	return true;
}

static bool add_backwards(struct path *path, const struct insn *first, const struct insn *last)
{
	for (ptrdiff_t i = last - first; i >= 0; i--) {
		if (path->count == PATH_INSNS || first[i].kind == INSN_CALL)
			return false;
		path->insns[path->count++] = first + i;
	}
	return true;
}

/* In a short loop, the address of the next turn stands in for this one. */
static bool find_next_turn(struct search *search)
{
	const struct function *function = search->function;
	const struct block *home = function_block_of(function, search->access);
	struct path ahead = { .ip = search->path->ip };
	block_list between = { 0 };
	bool found =
		!search->index &&
		add_backwards(&ahead, block_first(function, home), search->access) &&
		blocks_find_loop(function, home, NULL, NULL, &between) && between.count <= 1 &&
		(!between.count || add_backwards(&ahead, block_first(function, between.items[0]),
						 block_last(function, between.items[0]))) &&
		add_backwards(&ahead, search->access + 1, block_last(function, home));

	vec_free(&between);
	return found && try_formula(search, &ahead, REACH_AHEAD, &search->access->memory);
}

static bool is_small(const struct search *search, unsigned int reg, unsigned int shift)
{
	return path_bound(search->path, search->index, reg) < (uint64_t)SMALL_TABLE_BYTES >> shift;
}

/* The start of a small table stands in for an entry whose index is lost. */
static bool find_table(struct search *search)
{
	struct memory_operand table = search->access->memory;

	if (table.index >= REGISTER_VECTOR)
		return false;
	if (!is_small(search, table.index, table.shift)) {
		if (table.shift || !is_small(search, table.base, 0))
			return false;
		table.base = table.index;
	}
	table.index = REGISTER_NONE;
	return try_formula(search, search->path, REACH_REGISTERS, &table) ||
	       try_formula(search, search->path, REACH_MEMORY, &table);
}

/* Leaves it as the script's value, and returns the way's flags. */
static unsigned int find_address(struct search *search)
{
	const struct insn *access = search->access;
	bool is_odd = (access->flags & INSN_ODD_ADDRESS) || access->memory.segment == SEGMENT_GS;

	/* A gather's first lane stands for all. */
	if (find_exact(search))
		return insn_is_gather(access) ? WAY_ESTIMATED : 0;
	if (!is_odd && !search->function->is_excerpt &&
	    (find_next_turn(search) || find_table(search)))
		return WAY_ESTIMATED;
	search->script->count = search->start;
	return WAY_LOST | (is_odd ? WAY_UNSUPPORTED : 0);
}

bool way_add_access(struct script *script, const struct function *function, const struct path *path,
		    const struct way_traits *traits)
{
	const struct insn *access = waited_on_before(function, path->insns[0]);
	struct search search = { script,
				 function,
				 path,
				 access,
				 .index = access != path->insns[0],
				 .start = script->count,
				 .limit = script->count + (traits->is_one_of_many
								   ? MOST_JOINED_ACTIONS
								   : MOST_LONE_ACTIONS) };
	/* Code that may be replaced is checked by the bytes at the sampled IP. */
	bool is_moved = traits->is_one_of_many && !function->is_excerpt;
	unsigned int found = find_address(&search);

	script_add(script, ACTION_WAY,
		   access->op | found | traits->flags |
			   (loads_to_update(function, access) ? WAY_UPDATES : 0),
		   is_moved ? (int64_t)(access->address - path->ip) : 0);
	if (!found && (traits->is_one_of_many || search.needs_proof))
		add_test(script, search.needs_proof ? ACTION_PROVES : ACTION_HOLDS, access);
	if (found == WAY_ESTIMATED && load_is_chase(function, access))
		script_add(script, ACTION_LINK, access->dst.reg, 0);
	return !(found & WAY_LOST);
}
