#include "insn/pattern.h"

#include "insn/blocks.h"
#include "insn/trace.h"

enum {
	/* The first turns settle values that are carried from one turn to the next. */
	TURNS = 5,
	MAX_LOOP_INSNS = 2048,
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

/* Goes round the shortest loop through `insn`, and notes its address in each turn. */
static bool trace_loop(const struct function *function, const struct insn *insn,
		       struct value addresses[TURNS])
{
	const struct block *home = function_block_of(function, insn);
	block_list between = { 0 };
	bool found = blocks_find_loop(function, home, NULL, NULL, &between) &&
		     home->count + count_insns(&between) <= MAX_LOOP_INSNS;
	struct trace trace;

	trace_start(&trace, function->abi, insn->address);
	trace.ignores_overflow = true;
	for (int turn = 0; found && turn < TURNS; turn++) {
		addresses[turn] = trace_address(&trace, insn);
		run(&trace, insn, block_last(function, home) + 1);
		vec_each(block, &between)
			run(&trace, block_first(function, *block),
			    block_last(function, *block) + 1);
		run(&trace, block_first(function, home), insn);
	}
	vec_free(&between);
	return found;
}

enum access_pattern access_pattern_of(const struct function *function, const struct insn *insn,
				      int32_t *stride_bytes)
{
	struct value addresses[TURNS];
	const struct value *last = &addresses[TURNS - 1];
	uint64_t step;

	*stride_bytes = 0;
	if (insn->flags & INSN_REPEATS) {
		*stride_bytes = insn->memory.bytes;
		return PATTERN_STRIDE;
	}
	if (!insn_accesses_data(insn))
		return PATTERN_UNKNOWN;
	if (insn->flags & INSN_PC_RELATIVE)
		return PATTERN_FIXED;
	if (!trace_loop(function, insn, addresses))
		return PATTERN_UNKNOWN;
	step = last[0].number - last[-1].number;
	if (is_small(step) && step == last[-1].number - last[-2].number) {
		*stride_bytes = (int32_t)step;
		return step ? PATTERN_STRIDE : PATTERN_FIXED;
	}
	return last[0].loads > last[-1].loads ? PATTERN_CHASE : PATTERN_INDEXED;
}
