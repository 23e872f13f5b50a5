#include "insn/frame.h"

#define DEPTH_UNREACHED INT32_MIN

struct walk {
	const struct function *function;
	int32_t *depths; /* at the start of each block */
	int32_t *insn_depths;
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

/* A tail call through a field or a global. Any other jump may stay within a larger function. */
static bool leaves_function(const struct insn *insn)
{
	return insn->kind == INSN_RETURN ||
	       (insn->kind == INSN_JUMP && (insn->flags & INSN_HAS_MEMORY) &&
		insn->memory.index == REGISTER_NONE);
}

static void walk_block(struct walk *walk, const struct block *block)
{
	const struct function *function = walk->function;
	int32_t depth = walk->depths[block - function->blocks.items];

	for (uint32_t i = block->first; i < block->first + block->count; i++) {
		const struct insn *insn = &function->insns.items[i];

		walk->insn_depths[i] = insn->kind == INSN_RETURN ? 0 : depth;
		walk->returns |= leaves_function(insn);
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

/* Leaves the caller `insn_depths` to free. */
static struct walk walk_function(const struct function *function)
{
	struct walk walk = { .function = function,
			     .depths = mem_alloc(function->blocks.count, sizeof(int32_t)),
			     .insn_depths = mem_alloc(function->insns.count, sizeof(int32_t)) };
	bool is_leaf = is_frameless_leaf(function);

	for (size_t i = 0; i < function->blocks.count; i++)
		walk.depths[i] = DEPTH_UNREACHED;
	for (size_t i = 0; i < function->insns.count; i++)
		walk.insn_depths[i] = FRAME_DEPTH_UNKNOWN;
	/* Variants of memcpy jump into each other's middles, so a leaf's orphans count too. */
	vec_each(block, &function->blocks)
		if (block->flags & (is_leaf ? BLOCK_ENTRY | BLOCK_ORPHAN : BLOCK_ENTRY))
			reach(&walk, block, 0);
	/* A slice may start inside a frame. */
	while (walk.pending.count && !function_is_slice(function))
		walk_block(&walk, walk.pending.items[--walk.pending.count]);
	vec_free(&walk.pending);
	free(walk.depths);
	return walk;
}

int32_t *frame_depths(const struct function *function)
{
	return walk_function(function).insn_depths;
}

bool *frameless_insns(const struct function *function)
{
	struct walk walk = walk_function(function);
	bool *frameless = mem_alloc(function->insns.count, sizeof(*frameless));

	/* The cold part of a function, seen alone, starts inside a frame. */
	for (size_t i = 0; walk.returns && !walk.is_unbalanced && i < function->insns.count; i++)
		frameless[i] = !walk.insn_depths[i];
	free(walk.insn_depths);
	return frameless;
}
