#include "insn/pattern.h"

#include <sys/param.h>

#include "insn/trace.h"
#include "util/scope.h"

enum {
	/* The first turns settle values that are carried from one turn to the next. */
	TURNS = 5,
	MAX_LOOP_INSNS = 2048,
	MOST_ENTRIES = 4, /* into a loop, that are followed */
	WAVE_INSNS = 64,  /* any processor has this many in flight */
	/* Primes, so that the waves of nearby blocks and depths differ. */
	DEPTH_OF_A_CALL = 31,
	DEPTHS_PER_BLOCK = 1021,
	WAVES = 65521,
};

static void run(struct trace *trace, const struct insn *first, const struct insn *end)
{
	for (const struct insn *insn = first; insn < end; insn++)
		trace_step(trace, insn);
}

static size_t count_insns(const block_list *blocks)
{
	size_t count = 0;

	vec_each(block, blocks)
		count += (*block)->count;
	return count;
}

/* The count of a string instruction is the register that it uses up. Unless constant, it is huge.
 */
static struct traced repeat_count(const struct trace *trace, const struct insn *insn)
{
	struct traced count = { .number = UINT32_MAX };

	for (unsigned int reg = 0; reg < REGISTER_VECTOR; reg++)
		if (insn->read & insn->written & REGISTER_BIT(reg))
			count.number = MIN(count.number, trace->registers[reg].number);
	return count;
}

static void run_home(struct trace *trace, const struct function *function, const struct block *home,
		     struct traced *addresses)
{
	for (uint32_t i = 0, calls = 0; i < home->count; i++) {
		const struct insn *insn = block_first(function, home) + i;
		struct traced *address = &addresses[(size_t)i * TURNS];

		*address = insn->flags & INSN_REPEATS ? repeat_count(trace, insn)
						      : trace_address(trace, insn);
		/* What follows a call may wait for anything before it. */
		address->loads += calls * DEPTH_OF_A_CALL;
		calls += insn->kind == INSN_CALL;
		trace_step(trace, insn);
	}
}

/* What a turn adds to the operand, if that is a register that counts; else 0. */
static int64_t step_of(const struct operand *operand, const struct trace *before,
		       const struct trace *after)
{
	if (operand->kind != OPERAND_REGISTER || operand->reg >= REGISTER_VECTOR)
		return 0;
	uint64_t step =
		after->registers[operand->reg].number - before->registers[operand->reg].number;

	return is_small(step) ? (int64_t)step : 0;
}

static bool is_test(const struct insn *insn, const struct insn *last)
{
	return insn->kind == INSN_COMPARE || insn->kind == INSN_TEST || insn->kind == INSN_BRANCH ||
	       (insn + 1 == last && last->kind == INSN_BRANCH && (insn->flags & INSN_SETS_FLAGS));
}

/* By the block's tests of counters: 0 with none, UINT32_MAX unless all count up to a constant. */
static uint32_t most_turns_by(const struct function *function, const struct block *block,
			      const struct trace *before, const struct trace *after)
{
	const struct insn *last = block_last(function, block);
	uint32_t turns = 0;

	for (const struct insn *insn = block_first(function, block); insn <= last; insn++) {
		int64_t step = step_of(&insn->a, before, after);

		if (!is_test(insn, last) || !(step || step_of(&insn->b, before, after)))
			continue;
		if (insn->kind != INSN_COMPARE || step <= 0 || insn->b.kind != OPERAND_IMMEDIATE ||
		    insn->b.immediate <= 0 || !is_small(insn->b.immediate))
			return UINT32_MAX;
		turns = MAX(turns, howmany(insn->b.immediate, step));
	}
	return turns;
}

/* Whether it is in memory that the loop moves through, or has no relation to the last turn's. */
static bool is_data(const struct insn *insn, const struct operand *operand,
		    const struct trace *before, const struct trace *after)
{
	if (operand->kind == OPERAND_MEMORY)
		return trace_address(before, insn).number != trace_address(after, insn).number;
	return operand->kind == OPERAND_REGISTER && operand->reg < REGISTER_VECTOR &&
	       !is_small(after->registers[operand->reg].number -
			 before->registers[operand->reg].number);
}

static bool tests_data(const struct function *function, const struct block *block,
		       const struct trace *before, const struct trace *after)
{
	const struct insn *last = block_last(function, block);

	for (const struct insn *insn = block_first(function, block); insn <= last; insn++)
		if (is_test(insn, last) && (is_data(insn, &insn->a, before, after) ||
					    is_data(insn, &insn->b, before, after)))
			return true;
	return false;
}

static void find_end(struct pattern_finder *finder, const struct function *function,
		     const struct trace *before, const struct trace *after)
{
	uint32_t turns = most_turns_by(function, finder->block, before, after);
	bool has_data_test = tests_data(function, finder->block, before, after);

	vec_each(block, &finder->between) {
		turns = MAX(turns, most_turns_by(function, *block, before, after));
		has_data_test |= tests_data(function, *block, before, after);
	}
	finder->most_turns = turns ?: UINT32_MAX;
	finder->ends_by_data = !turns && has_data_test;
}

static void run_blocks(struct trace *trace, const struct function *function,
		       const block_list *blocks, size_t from)
{
	for (size_t i = from; i < blocks->count; i++)
		run(trace, block_first(function, blocks->items[i]),
		    block_last(function, blocks->items[i]) + 1);
}

/* Goes round the outer loop through `entry`, which leads to the inner one's block at `from`. */
static void follow_entry(struct pattern_finder *finder, const struct function *function,
			 const struct block *entry, size_t from)
{
	const struct block *home = finder->block;
	block_list outer = { 0 };
	bool has_loop = blocks_find_loop(function, entry, NULL, NULL, &outer);

	vec_push(&outer, entry);
	if (has_loop && count_insns(&outer) <= MAX_LOOP_INSNS) {
		scoped_free struct traced *starts =
			mem_alloc((size_t)home->count * TURNS, sizeof(*starts));
		struct trace trace;

		trace_start(&trace, function->abi, block_first(function, home)->address);
		trace.ignores_overflow = true;
		for (int turn = 0; turn < TURNS; turn++) {
			run_blocks(&trace, function, &outer, 0);
			struct trace inner = trace;

			run_blocks(&inner, function, &finder->between, from);
			run_home(&inner, function, home, starts + turn);
		}
		for (uint32_t i = 0; i < home->count; i++) {
			const struct traced *last = starts + (size_t)(i + 1) * TURNS - 1;

			finder->starts_anywhere[i] |= last[0].number - last[-1].number !=
						      last[-1].number - last[-2].number;
		}
	}
	vec_free(&outer);
}

/* `between` and then the finder's block make the loop. */
static void find_starts(struct pattern_finder *finder, const struct function *function)
{
	const block_list *between = &finder->between;
	size_t entries = 0;

	for (size_t at = 0; at <= between->count; at++) {
		const struct block *block =
			at < between->count ? between->items[at] : finder->block;
		const struct block *previous = at ? between->items[at - 1] : finder->block;

		for (uint32_t i = 0; i < block->predecessor_count && entries < MOST_ENTRIES; i++) {
			const struct block *entry = block_predecessor(function, block, i);

			if (entry == previous)
				continue;
			follow_entry(finder, function, entry, at);
			entries++;
		}
	}
}

/*
 * Goes round the shortest loop through `home`, and notes each access's address in each turn. With
 * no loop, its one run counts as the last turn.
 */
static void trace_loop(struct pattern_finder *finder, const struct function *function,
		       const struct block *home)
{
	struct trace trace, before;

	pattern_finder_clear(finder);
	finder->block = home;
	finder->has_loop = blocks_find_loop(function, home, NULL, NULL, &finder->between) &&
			   home->count + count_insns(&finder->between) <= MAX_LOOP_INSNS;
	finder->addresses = mem_resize(NULL, (size_t)home->count * TURNS, sizeof(struct traced));
	trace_start(&trace, function->abi, block_first(function, home)->address);
	trace.ignores_overflow = true;
	for (int turn = finder->has_loop ? 0 : TURNS - 1; turn < TURNS; turn++) {
		if (finder->has_loop && turn + 1 == TURNS)
			find_end(finder, function, &before, &trace);
		before = trace;
		run_home(&trace, function, home, finder->addresses + turn);
		if (turn + 1 < TURNS)
			run_blocks(&trace, function, &finder->between, 0);
	}
}

/* Only a stride asks, so most loops are spared the work. */
static bool starts_anywhere(struct pattern_finder *finder, const struct function *function,
			    const struct insn *insn)
{
	if (!finder->starts_anywhere) {
		finder->starts_anywhere = mem_alloc(finder->block->count, sizeof(bool));
		find_starts(finder, function);
	}
	return finder->starts_anywhere[insn - block_first(function, finder->block)];
}

static const struct traced *last_address(struct pattern_finder *finder,
					 const struct function *function, const struct insn *insn)
{
	const struct block *home = function_block_of(function, insn);

	if (finder->block != home)
		trace_loop(finder, function, home);
	return finder->addresses + (insn - block_first(function, home) + 1) * TURNS - 1;
}

enum access_pattern access_pattern_of(struct pattern_finder *finder,
				      const struct function *function, const struct insn *insn,
				      int32_t *stride_bytes)
{
	*stride_bytes = 0;
	if (insn->flags & INSN_REPEATS) {
		if (last_address(finder, function, insn)->number * insn->memory.bytes <=
		    SHORT_RUN_BYTES)
			return PATTERN_UNKNOWN;
		*stride_bytes = insn->memory.bytes;
		return PATTERN_STRIDE;
	}
	if (!insn_accesses_data(insn))
		return PATTERN_UNKNOWN;
	if (insn->flags & INSN_PC_RELATIVE)
		return PATTERN_FIXED;
	const struct traced *last = last_address(finder, function, insn);

	if (!finder->has_loop)
		return PATTERN_UNKNOWN;
	uint64_t step = last[0].number - last[-1].number;

	if (is_small(step) && step == last[-1].number - last[-2].number) {
		if (step && llabs((int64_t)step) * finder->most_turns <= SHORT_RUN_BYTES)
			return PATTERN_UNKNOWN;
		*stride_bytes = (int32_t)step;
		if (!step)
			return PATTERN_FIXED;
		bool may_be_short =
			finder->most_turns == UINT32_MAX &&
			(finder->ends_by_data || starts_anywhere(finder, function, insn));

		return may_be_short ? PATTERN_RUNS : PATTERN_STRIDE;
	}
	return last[0].loads > last[-1].loads ? PATTERN_CHASE : PATTERN_INDEXED;
}

static bool may_miss(const struct function *function, const struct insn *insn)
{
	return (insn->op == OP_LOAD || insn->op == OP_RMW) &&
	       !(insn->flags & (INSN_PC_RELATIVE | INSN_ATOMIC | INSN_REPEATS)) &&
	       insn->memory.base != function->abi->sp;
}

/* A load that needs another's result has a longer chain of loads behind its address. */
uint16_t access_wave_of(struct pattern_finder *finder, const struct function *function,
			const struct insn *insn)
{
	if (!may_miss(function, insn))
		return 0;
	struct traced own = *last_address(finder, function, insn);
	const struct insn *first = block_first(function, finder->block),
			  *last = block_last(function, finder->block);

	for (const struct insn *other = insn - MIN(insn - first, WAVE_INSNS);
	     other <= last && other - insn <= WAVE_INSNS; other++) {
		if (!may_miss(function, other))
			continue;
		const struct traced *address = last_address(finder, function, other);

		if (address->loads == own.loads && !is_small(address->number - own.number))
			return 1 + (first->address * DEPTHS_PER_BLOCK + own.loads) % WAVES;
	}
	return 0;
}

void pattern_finder_clear(struct pattern_finder *finder)
{
	free(finder->addresses);
	free(finder->starts_anywhere);
	vec_free(&finder->between);
	*finder = (struct pattern_finder){ 0 };
}
