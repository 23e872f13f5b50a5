#include "insn/pattern.h"

#include <sys/param.h>

#include "insn/blocks.h"
#include "insn/trace.h"

enum {
	/* The first turns settle values that are carried from one turn to the next. */
	TURNS = 5,
	MAX_LOOP_INSNS = 2048,
	/* So short a run is over before a prefetcher helps, wherever it began. */
	SHORT_RUN_BYTES = 1024,
	WAVE_INSNS = 64, /* any processor has this many in flight */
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

/* By the block's tests of counters: 0 with none, UINT32_MAX unless all count up to a constant. */
static uint32_t most_turns_by(const struct function *function, const struct block *block,
			      const struct trace *before, const struct trace *after)
{
	const struct insn *last = block_last(function, block);
	uint32_t turns = 0;

	for (const struct insn *insn = block_first(function, block); insn <= last; insn++) {
		bool is_test = insn->kind == INSN_COMPARE || insn->kind == INSN_TEST ||
			       insn->kind == INSN_BRANCH ||
			       (insn + 1 == last && last->kind == INSN_BRANCH &&
				(insn->flags & INSN_SETS_FLAGS));
		int64_t step = step_of(&insn->a, before, after);

		if (!is_test || !(step || step_of(&insn->b, before, after)))
			continue;
		if (insn->kind != INSN_COMPARE || step <= 0 || insn->b.kind != OPERAND_IMMEDIATE ||
		    insn->b.immediate <= 0 || !is_small(insn->b.immediate))
			return UINT32_MAX;
		turns = MAX(turns, howmany(insn->b.immediate, step));
	}
	return turns;
}

static uint32_t most_turns(const struct function *function, const struct block *home,
			   const block_list *between, const struct trace *before,
			   const struct trace *after)
{
	uint32_t turns = most_turns_by(function, home, before, after);

	vec_each(block, between)
		turns = MAX(turns, most_turns_by(function, *block, before, after));
	return turns ?: UINT32_MAX;
}

/*
 * Goes round the shortest loop through `home`, and notes each access's address in each turn. With
 * no loop, its one run counts as the last turn.
 */
static void trace_loop(struct pattern_finder *finder, const struct function *function,
		       const struct block *home)
{
	block_list between = { 0 };
	struct trace trace, before;

	finder->block = home;
	finder->has_loop = blocks_find_loop(function, home, NULL, NULL, &between) &&
			   home->count + count_insns(&between) <= MAX_LOOP_INSNS;
	finder->addresses =
		mem_resize(finder->addresses, (size_t)home->count * TURNS, sizeof(struct traced));
	trace_start(&trace, function->abi, block_first(function, home)->address);
	trace.ignores_overflow = true;
	for (int turn = finder->has_loop ? 0 : TURNS - 1; turn < TURNS; turn++) {
		if (finder->has_loop && turn + 1 == TURNS)
			finder->most_turns = most_turns(function, home, &between, &before, &trace);
		before = trace;
		run_home(&trace, function, home, finder->addresses + turn);
		vec_each(block, &between)
			if (turn + 1 < TURNS)
				run(&trace, block_first(function, *block),
				    block_last(function, *block) + 1);
	}
	vec_free(&between);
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
		return step ? PATTERN_STRIDE : PATTERN_FIXED;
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
	*finder = (struct pattern_finder){ 0 };
}
