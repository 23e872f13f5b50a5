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

static void run_home(struct trace *trace, const struct function *function, const struct block *home,
		     struct traced *addresses)
{
	for (uint32_t i = 0; i < home->count; i++) {
		const struct insn *insn = block_first(function, home) + i;

		if (insn_accesses_data(insn))
			addresses[(size_t)i * TURNS] = trace_address(trace, insn);
		trace_step(trace, insn);
	}
}

/* Goes round the shortest loop through `home`, and notes each access's address in each turn. */
static void trace_loop(struct pattern_finder *finder, const struct function *function,
		       const struct block *home)
{
	block_list between = { 0 };
	struct trace trace;

	finder->block = home;
	finder->has_loop = blocks_find_loop(function, home, NULL, NULL, &between) &&
			   home->count + count_insns(&between) <= MAX_LOOP_INSNS;
	if (finder->has_loop)
		finder->addresses = mem_resize(finder->addresses, (size_t)home->count * TURNS,
					       sizeof(struct traced));
	trace_start(&trace, function->abi, block_first(function, home)->address);
	trace.ignores_overflow = true;
	for (int turn = 0; finder->has_loop && turn < TURNS; turn++) {
		run_home(&trace, function, home, finder->addresses + turn);
		vec_each(block, &between)
			if (turn + 1 < TURNS)
				run(&trace, block_first(function, *block),
				    block_last(function, *block) + 1);
	}
	vec_free(&between);
}

enum access_pattern access_pattern_of(struct pattern_finder *finder,
				      const struct function *function, const struct insn *insn,
				      int32_t *stride_bytes)
{
	const struct block *home = function_block_of(function, insn);

	*stride_bytes = 0;
	if (insn->flags & INSN_REPEATS) {
		*stride_bytes = insn->memory.bytes;
		return PATTERN_STRIDE;
	}
	if (!insn_accesses_data(insn))
		return PATTERN_UNKNOWN;
	if (insn->flags & INSN_PC_RELATIVE)
		return PATTERN_FIXED;
	if (finder->block != home)
		trace_loop(finder, function, home);
	if (!finder->has_loop)
		return PATTERN_UNKNOWN;
	const struct traced *last =
		finder->addresses + (insn - block_first(function, home) + 1) * TURNS - 1;
	uint64_t step = last[0].number - last[-1].number;

	if (is_small(step) && step == last[-1].number - last[-2].number) {
		*stride_bytes = (int32_t)step;
		return step ? PATTERN_STRIDE : PATTERN_FIXED;
	}
	return last[0].loads > last[-1].loads ? PATTERN_CHASE : PATTERN_INDEXED;
}

void pattern_finder_clear(struct pattern_finder *finder)
{
	free(finder->addresses);
	*finder = (struct pattern_finder){ 0 };
}
