#include "insn/way_tests.h"

enum {
	MOST_TESTED_RESULTS = 3,
	MOST_JOINS_FOR_FLAGS = 2,
	MOST_WAYS_FOR_FLAGS = 6, /* into each */
	FLAGS_OF_RESULT = FLAG_ZERO | FLAG_SIGN | FLAG_PARITY,
};

struct tester {
	struct script *script;
	const struct path *path;
	size_t limit;
	struct formula formula;
	size_t start; /* of the test in hand */
};

static struct formula *begin_test(struct tester *tester, const struct insn *tested)
{
	tester->start = tester->script->count;
	tester->formula =
		(struct formula){ tester->path, tester->script, REACH_MEMORY, .tested = tested };
	return &tester->formula;
}

/* Takes it back unless it is whole and sound, and fits. */
static bool end_test(struct tester *tester, bool is_whole)
{
	if (is_whole && !tester->formula.may_be_stale && tester->script->count <= tester->limit)
		return true;
	tester->script->count = tester->start;
	return false;
}

/* What held at the instruction at `index`, since control went on as it did. */
static uint16_t condition_at(const struct path *path, unsigned int index)
{
	const struct insn *insn = path->insns[index];
	uint64_t next = index ? path->insns[index - 1]->address : path->ip;

	if (insn->kind != INSN_BRANCH || !insn->taken_when || insn->target == insn_end(insn))
		return ALWAYS;
	return next == insn_end(insn) ? ~insn->taken_when : insn->taken_when;
}

static bool has_own_operands(const struct insn *insn)
{
	return insn->kind == INSN_BRANCH && insn->b.kind != OPERAND_NONE;
}

/* Moves `index` back to what last set the flags, and returns what the branches on the way say. */
static uint16_t skip_to_flags(const struct path *path, unsigned int *index)
{
	uint16_t when = ALWAYS;

	for (; *index < path->count && !(path->insns[*index]->flags & INSN_SETS_FLAGS); ++*index)
		if (!has_own_operands(path->insns[*index]))
			when &= condition_at(path, *index);
	return when;
}

/* A path that sets no flags has them as some way into its own start left them. */
static uint16_t flags_through_joins(const struct function *function, const struct path *path,
				    unsigned int joins)
{
	unsigned int setter = 0;
	uint16_t when = skip_to_flags(path, &setter), before = 0;

	if (!joins || !path->count || setter < path->count || function->is_excerpt)
		return when;
	const struct insn *first = path->insns[path->count - 1];
	const struct block *join = function_block_of(function, first);
	struct path earlier;

	if (first != block_first(function, join) || block_is_entered(join) ||
	    !join->predecessor_count || join->predecessor_count > MOST_WAYS_FOR_FLAGS)
		return when;
	for (uint32_t i = 0; i < join->predecessor_count && before != ALWAYS; i++) {
		path_find(&earlier, function,
			  block_last(function, block_predecessor(function, join, i)),
			  first->address);
		before |= flags_through_joins(function, &earlier, joins - 1);
	}
	return when & before;
}

uint16_t path_leaves_flags(const struct function *function, const struct path *path)
{
	return flags_through_joins(function, path, MOST_JOINS_FOR_FLAGS);
}

static void compare_with_zero(struct script *script, unsigned int bytes)
{
	script_add_number(script, ACTION_COMPARE, 0);
	script_narrow(script, bytes, false);
}

static bool compare_bits(struct formula *formula, unsigned int index, bool is_masked)
{
	const struct insn *insn = formula->path->insns[index];

	if (!formula_operand(formula, index, &insn->a, insn->a.bytes) ||
	    (is_masked && !formula_apply(formula, ACTION_AND, index, &insn->b, insn->a.bytes)))
		return false;
	compare_with_zero(formula->script, insn->a.bytes);
	return true;
}

/* Works out the flags that it set, and returns those that are right; 0 on failure. */
static unsigned int subtract_again(struct formula *formula, unsigned int index)
{
	const struct insn *insn = formula->path->insns[index];
	unsigned int bytes = insn->a.bytes;
	bool has_result = insn->kind == INSN_ADD || insn->kind == INSN_SUB ||
			  insn->kind == INSN_AND || insn->kind == INSN_OR ||
			  insn->kind == INSN_XOR || insn->kind == INSN_MOVE;

	if (insn->kind == INSN_TEST)
		return compare_bits(formula, index,
				    insn->a.reg != insn->b.reg || insn->b.shift ||
					    insn->a.kind != insn->b.kind)
			       ? FLAGS_OF_RESULT | FLAG_OVERFLOW
			       : 0;
	if (has_result && formula_after(formula, index, insn->dst.reg, insn->dst.bytes)) {
		compare_with_zero(formula->script, insn->dst.bytes);
		return FLAGS_OF_RESULT;
	}
	if (insn->kind != INSN_COMPARE || !formula_operand(formula, index, &insn->a, bytes) ||
	    !formula_apply(formula, ACTION_COMPARE, index, &insn->b, bytes))
		return 0;
	script_narrow(formula->script, bytes, false);
	return FLAGS_OF_RESULT | FLAGS_TESTED;
}

static unsigned int compare_again(struct formula *formula, unsigned int index)
{
	unsigned int known = subtract_again(formula, index);

	return formula->path->insns[index]->flags & INSN_ORDERS ? known & FLAG_ZERO : known;
}

/* The condition, whatever the flags outside `known` are. */
static uint16_t loosened(uint16_t when, unsigned int known)
{
	uint16_t loose = 0;

	for (unsigned int a = 0; a <= FLAGS_TESTED; a++)
		for (unsigned int b = 0; (when >> a & 1) && b <= FLAGS_TESTED; b++)
			loose |= !((a ^ b) & known) << b;
	return loose;
}

static void test_flags(struct tester *tester, unsigned int setter)
{
	unsigned int known = compare_again(begin_test(tester, NULL), setter);

	script_add_number(tester->script, ACTION_COMPARED_AGREES, known);
	end_test(tester, known);
}

/* Branches whose flags are gone, and those that have operands. */
static void test_branches(struct tester *tester, unsigned int last_setter)
{
	const struct path *path = tester->path;

	for (unsigned int index = 0; index < path->count; index++) {
		uint16_t when = condition_at(path, index);
		unsigned int setter = index, known = 0;

		if (when == ALWAYS || tester->script->count + 3 > tester->limit)
			continue;
		struct formula *formula = begin_test(tester, NULL);

		skip_to_flags(path, &setter);
		if (has_own_operands(path->insns[index]))
			known = compare_bits(formula, index, path->insns[index]->b.immediate)
					? FLAG_ZERO
					: 0;
		else if (setter != last_setter && setter < path->count)
			known = compare_again(formula, setter);
		when = known ? loosened(when, known) : ALWAYS;
		script_add_number(tester->script, ACTION_COMPARED_MEETS, (int16_t)when);
		end_test(tester, when != ALWAYS);
	}
}

static bool test_result(struct tester *tester, unsigned int index)
{
	const struct insn *insn = tester->path->insns[index];
	struct formula *formula = begin_test(tester, insn);

	if (!formula_result(formula, index, insn->dst.reg, insn->dst.bytes))
		return end_test(tester, false);
	script_add(tester->script, ACTION_EQUAL, insn->dst.reg, 0);
	script_narrow(tester->script, insn->dst.bytes, false);
	return end_test(tester, true);
}

/* Registers that it set, and that nothing has changed since. The access has its own test. */
static void test_results(struct tester *tester)
{
	register_set changed = 0;
	unsigned int count = 0;

	for (unsigned int index = 0; index < tester->path->count && count < MOST_TESTED_RESULTS &&
				     tester->script->count + 2 <= tester->limit;
	     index++) {
		const struct insn *insn = tester->path->insns[index];

		if (insn->dst.reg < REGISTER_VECTOR && !(changed & register_bit(insn->dst.reg)) &&
		    (index || insn->op == OP_NONE))
			count += test_result(tester, index);
		changed |= insn->written;
	}
}

void way_add_tests(struct script *script, const struct function *function, const struct path *path,
		   size_t limit)
{
	struct tester tester = { script, path, .limit = limit };
	unsigned int setter = 0;
	uint16_t when = path_leaves_flags(function, path);

	skip_to_flags(path, &setter);
	if (when != ALWAYS)
		script_add_number(script, ACTION_FLAGS_MEET, (int16_t)when);
	if (setter < path->count)
		test_flags(&tester, setter);
	test_branches(&tester, setter);
	test_results(&tester);
}

void way_test_return(struct script *script, const struct abi *abi, const struct path *path,
		     const struct insn *call)
{
	if (!abi->entry_cfa_offset)
		return;
	for (unsigned int i = 0; i < path->count; i++)
		if ((path->insns[i]->written & register_bit(abi->sp)) ||
		    (path->insns[i]->memory.base == abi->sp &&
		     path->insns[i]->memory.displacement < 0))
			return;
	script_add(script, ACTION_SET, abi->sp, -abi->entry_cfa_offset);
	script_add(script, ACTION_HOLDS, RECIPE_REGISTER_IP, (int64_t)(insn_end(call) - path->ip));
}
