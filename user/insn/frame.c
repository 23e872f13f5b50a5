#include "insn/frame.h"

#include "util/scope.h"

#define DEPTH_UNREACHED INT32_MIN

struct walk {
	const struct function *function;
	int32_t *depths; /* at the start of each block */
	VEC(const struct block *) pending;
	bool returns, is_unbalanced;
};

static void reach(struct walk *walk, const struct block *block, int32_t depth)
{
	int32_t *known = &walk->depths[block - walk->function->blocks.items];

	if (*known == depth || *known == FRAME_DEPTH_UNKNOWN)
		return;
	*known = *known == DEPTH_UNREACHED ? depth : FRAME_DEPTH_UNKNOWN;
	vec_push(&walk->pending, block);
}

static void walk_block(struct walk *walk, const struct block *block, bool *frameless)
{
	const struct function *function = walk->function;
	int32_t depth = walk->depths[block - function->blocks.items];

	for (uint32_t i = block->first; i < block->first + block->count; i++) {
		const struct insn *insn = &function->insns.items[i];

		frameless[i] = !depth || insn->kind == INSN_RETURN;
		walk->returns |= insn->kind == INSN_RETURN;
		walk->is_unbalanced |= depth < 0;
		if (insn->kind != INSN_RETURN)
			depth = function->abi->frame_depth_after(insn, depth);
	}
	for (uint32_t i = 0; i < block->successor_count; i++)
		reach(walk, block_successor(function, block, i), depth);
}

static bool is_frameless_leaf(const struct function *function)
{
	register_set frame = function->abi->frame_registers;

	vec_each(insn, &function->insns)
		if (insn->kind == INSN_CALL ||
		    (insn->kind != INSN_RETURN && (insn->written & frame)))
			return false;
	return true;
}

bool *frameless_insns(const struct function *function)
{
	scoped_free int32_t *depths = mem_alloc(function->blocks.count, sizeof(*depths));
	bool *frameless = mem_alloc(function->insns.count, sizeof(*frameless));
	struct walk walk = { .function = function, .depths = depths };
	bool is_leaf = is_frameless_leaf(function);

	for (size_t i = 0; i < function->blocks.count; i++)
		depths[i] = DEPTH_UNREACHED;
	/* Variants of memcpy jump into each other's middles, so a leaf's orphans count too. */
	vec_each(block, &function->blocks)
		if (block->flags & (is_leaf ? BLOCK_ENTRY | BLOCK_ORPHAN : BLOCK_ENTRY))
			reach(&walk, block, 0);
	while (walk.pending.count)
		walk_block(&walk, walk.pending.items[--walk.pending.count], frameless);
	vec_free(&walk.pending);
	/* The cold part of a function, seen alone, starts inside a frame. So may a slice. */
	if (!walk.returns || walk.is_unbalanced || function_is_slice(function))
		for (size_t i = 0; i < function->insns.count; i++)
			frameless[i] = false;
	return frameless;
}
