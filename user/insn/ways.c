#include "insn/ways.h"

#include <sys/param.h>

#include "insn/blocks.h"
#include "insn/step_back.h"
#include "insn/way_address.h"
#include "insn/way_tests.h"

enum {
	MOST_LIKELY_WAYS = 3,
	MOST_TESTED_WAYS = 6,
	MOST_TEST_ACTIONS = 14, /* of one way */
	RETURN_TEST_ACTIONS = 2,
};

struct join {
	const struct function *function;
	const struct block *block;
	uint64_t ip;
	struct script *script;
};

static const struct insn *last_of_way(const struct join *join, uint32_t which)
{
	return block_last(join->function, block_predecessor(join->function, join->block, which));
}

static bool has_access(const struct join *join, const struct insn *last)
{
	return last->kind != INSN_CALL && waited_on_before(join->function, last)->op != OP_NONE;
}

static bool lies_after(const struct function *function, const struct block *block, const void *ip)
{
	return block_first(function, block)->address > *(const uint64_t *)ip;
}

static bool heads_loop(const struct join *join)
{
	block_list between = { 0 };
	bool found = blocks_find_loop(join->function, join->block, lies_after, &join->ip, &between);

	vec_free(&between);
	return found;
}

/* The call that returned to the start of the path up to `last`, or NULL. */
static const struct insn *call_before(const struct function *function, const struct path *path,
				      const struct insn *last)
{
	const struct insn *before =
		path->count ? function_only_previous(function, path->insns[path->count - 1]) : last;

	return before && before->kind == INSN_CALL ? before : NULL;
}

/* Such a way has often left the same values as its rival, and has no branch to tell them apart. */
static bool has_plain_jump(const struct join *join)
{
	for (uint32_t i = 0; i < join->block->predecessor_count; i++)
		if (last_of_way(join, i)->kind == INSN_JUMP &&
		    !has_access(join, last_of_way(join, i)))
			return true;
	return false;
}

/* Memory cannot vouch for these: it often held the constant already, and no test sees a vector. */
static bool is_unchecked_store(const struct insn *access)
{
	return access->kind == INSN_STORE &&
	       (access->a.kind == OPERAND_IMMEDIATE || access->a.reg >= REGISTER_VECTOR);
}

/* One of many; one that enters a loop or makes a call; or one whose access never waits. */
static bool is_rare(const struct join *join, const struct path *path)
{
	const struct insn *last = path->insns[0], *access = waited_on_before(join->function, last);

	return join->block->predecessor_count > MOST_LIKELY_WAYS || has_plain_jump(join) ||
	       call_before(join->function, path, last) || is_unchecked_store(access) ||
	       access->memory.base == join->function->abi->sp ||
	       (last->address < join->ip && heads_loop(join));
}

/* Each of the `ways_left` gets an equal part of the room. */
static size_t test_limit(const struct script *script, uint32_t ways_left)
{
	size_t room = MOST_ACTIONS - MIN(script->count, (size_t)MOST_ACTIONS);

	return script->count + MIN(room / (ways_left + 1), (size_t)MOST_TEST_ACTIONS);
}

static void add_way(const struct join *join, const struct insn *last, uint32_t ways_left)
{
	struct path path;

	path_find(&path, join->function, last, join->ip);
	if (has_access(join, last)) {
		way_add_access(
			join->script, join->function, &path,
			&(struct way_traits){ .is_one_of_many = true,
					      .flags = is_rare(join, &path) ? WAY_RARE : 0 });
	} else {
		script_add(join->script, ACTION_WAY, OP_NONE, 0);
	}
	const struct insn *call = call_before(join->function, &path, last);
	size_t limit = test_limit(join->script, ways_left);

	if (call && (call == last || join->script->count + RETURN_TEST_ACTIONS <= limit))
		way_test_return(join->script, join->function->abi, &path, call);
	way_add_tests(join->script, join->function, &path, limit);
}

/* As one way, which any of their flags fit. */
static void add_ways_without_access(const struct join *join)
{
	uint16_t when = 0;
	struct path path;

	for (uint32_t i = 0; i < join->block->predecessor_count && when != ALWAYS; i++) {
		if (has_access(join, last_of_way(join, i)))
			continue;
		path_find(&path, join->function, last_of_way(join, i), join->ip);
		when |= path_leaves_flags(join->function, &path);
	}
	if (when)
		script_add(join->script, ACTION_WAY, OP_NONE, 0);
	if (when && when != ALWAYS)
		script_add_number(join->script, ACTION_FLAGS_MEET, (int16_t)when);
}

/* Go's functions start again after the call that grows their stack, which is rare. */
static bool is_plain_entry(const struct join *join)
{
	const struct block *block = join->block;
	struct path path;

	if (!(block->flags & BLOCK_ENTRY) || block->predecessor_count != 1)
		return false;
	path_find(&path, join->function, last_of_way(join, 0), join->ip);
	return call_before(join->function, &path, last_of_way(join, 0));
}

static bool add_ways(const struct join *join)
{
	uint32_t count = join->block->predecessor_count;
	bool is_crowded = count > MOST_TESTED_WAYS;

	if (is_plain_entry(join))
		return false;
	if (block_is_entered(join->block))
		script_add(join->script, ACTION_WAY, OP_UNKNOWN, 0);
	if (is_crowded)
		add_ways_without_access(join);
	for (uint32_t i = 0; i < count && join->script->count <= MOST_ACTIONS; i++)
		if (!is_crowded || has_access(join, last_of_way(join, i)))
			add_way(join, last_of_way(join, i), MIN(count - i - 1, MOST_TESTED_WAYS));
	return true;
}

static bool add_only_way(const struct join *join, const struct insn *next,
			 const struct recipe *recipe)
{
	const struct insn *last = function_only_previous(join->function, next);
	bool is_right = last + 1 == next && !recipe->page_miss;
	struct path path;

	if (!last || is_right || (next->flags & INSN_REPEATS))
		return false;
	path_find(&path, join->function, last, join->ip);
	return way_add_access(join->script, join->function, &path, &(struct way_traits){ 0 }) ||
	       last + 1 != next || recipe->op == OP_UNKNOWN;
}

/* Naming does not see such code, so only a script can say that no access ran before. */
static bool add_lack_of_access(const struct join *join, const struct insn *next,
			       const struct recipe *recipe)
{
	bool is_seen =
		next != block_first(join->function, join->block) || join->block->predecessor_count;

	if (!join->function->is_excerpt || !is_seen || !recipe->page_miss ||
	    recipe->page_miss == PAGE_MISS_NO_ACCESS)
		return false;
	script_add(join->script, ACTION_WAY, OP_NONE, 0);
	return true;
}

bool ways_write_script(const struct function *function, const struct insn *next,
		       const struct recipe *recipe, struct script *script)
{
	struct join join = { function, function_block_of(function, next), next->address, script };
	const struct insn *access;
	bool helps;

	script->count = 0;
	script->needs_memory = false;
	if (next != block_first(function, join.block) &&
	    (!recipe->page_miss || recipe->page_miss == PAGE_MISS_NO_ACCESS))
		return false;
	if (step_back(function, next, &access) == STEP_BACK_BRANCH_TARGET)
		helps = join.block->predecessor_count && add_ways(&join);
	else if (access && access->op != OP_NONE)
		helps = add_only_way(&join, next, recipe);
	else
		helps = add_lack_of_access(&join, next, recipe);
	return helps && script->count <= MOST_ACTIONS;
}
