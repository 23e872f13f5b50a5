#include "insn/frame.h"

#include "util/scope.h"

/* On x86-64 a depth is the bytes pushed since the entry. On arm64 it is 1 while x30 is in use. */
#define DEPTH_UNKNOWN INT32_MAX
#define DEPTH_UNREACHED INT32_MIN

enum {
	MAX_FRAME_BYTES = 1 << 24,
};

static int32_t x86_depth_after(const struct insn *insn, int32_t depth)
{
	int64_t change = insn->b.immediate;

	if (!(insn->written & register_bit(X86_RSP)) || depth == DEPTH_UNKNOWN)
		return depth;
	if (insn->kind == INSN_PUSH || insn->kind == INSN_POP)
		change = 8;
	else if (insn->b.kind != OPERAND_IMMEDIATE ||
		 (insn->kind != INSN_ADD && insn->kind != INSN_SUB))
		return DEPTH_UNKNOWN;
	change = insn->kind == INSN_POP || insn->kind == INSN_ADD ? depth - change : depth + change;
	return change > -MAX_FRAME_BYTES && change < MAX_FRAME_BYTES ? (int32_t)change
								     : DEPTH_UNKNOWN;
}

static int32_t arm64_depth_after(const struct insn *insn, int32_t depth)
{
	if (insn->kind == INSN_LOAD && insn->dst.reg == ARM64_FP && insn->dst2.reg == ARM64_LR)
		return 0;
	return insn->written & (register_bit(ARM64_FP) | register_bit(ARM64_LR)) ? 1 : depth;
}

struct walk {
	const struct function *function;
	int32_t *depths; /* at the start of each block */
	VEC(const struct block *) pending;
	bool returns, is_unbalanced;
};

static void reach(struct walk *walk, const struct block *block, int32_t depth)
{
	int32_t *known = &walk->depths[block - walk->function->blocks.items];

	if (*known == depth || *known == DEPTH_UNKNOWN)
		return;
	*known = *known == DEPTH_UNREACHED ? depth : DEPTH_UNKNOWN;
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
			depth = function->abi->arch == ARCH_ARM64 ? arm64_depth_after(insn, depth)
								  : x86_depth_after(insn, depth);
	}
	for (uint32_t i = 0; i < block->successor_count; i++)
		reach(walk, block_successor(function, block, i), depth);
}

static bool is_frameless_leaf(const struct function *function)
{
	register_set frame = function->abi->arch == ARCH_ARM64
				     ? register_bit(ARM64_FP) | register_bit(ARM64_LR)
				     : register_bit(X86_RSP);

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
