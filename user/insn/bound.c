#include "insn/bound.h"

enum {
	MOST_DEPTH = 4,
};

static uint64_t all_ones(unsigned int bytes)
{
	return bytes && bytes < 8 ? (1ULL << bytes * 8) - 1 : UINT64_MAX;
}

static uint64_t register_bound(const struct path *path, unsigned int index, unsigned int reg,
			       unsigned int depth);

static uint64_t operand_bound(const struct path *path, unsigned int index,
			      const struct operand *operand, unsigned int depth)
{
	uint64_t bound = all_ones(operand->bytes);

	if (operand->kind == OPERAND_IMMEDIATE)
		return operand->immediate ? UINT64_MAX >> __builtin_clzll(operand->immediate) : 0;
	if (operand->kind == OPERAND_REGISTER)
		bound &= register_bound(path, index, operand->reg, depth);
	return operand->shift || (operand->is_signed && bound == all_ones(operand->bytes))
		       ? UINT64_MAX
		       : bound;
}

static uint64_t register_bound(const struct path *path, unsigned int index, unsigned int reg,
			       unsigned int depth)
{
	while (++index < path->count && !(path->insns[index]->written & register_bit(reg)))
		continue;
	if (index == path->count || !depth || path->insns[index]->dst.reg != reg ||
	    path->insns[index]->dst.bytes < 4)
		return UINT64_MAX;
	const struct insn *insn = path->insns[index];
	uint64_t whole = all_ones(insn->dst.bytes);
	uint64_t a = operand_bound(path, index, &insn->a, depth - 1) & whole;
	uint64_t b = operand_bound(path, index, &insn->b, depth - 1) & whole;

	if (insn->kind == INSN_MOVE || insn->kind == INSN_LOAD)
		return a;
	if (insn->kind == INSN_AND)
		return a & b;
	if (insn->kind == INSN_OR || insn->kind == INSN_XOR)
		return a | b;
	if (insn->flags & INSN_FILLS_SIGN)
		return whole;
	if (insn->kind == INSN_EXTRACT)
		return whole >> ((insn->dst.bytes * 8 - insn->c.immediate) & 63) << insn->dst.shift;
	if (insn->kind == INSN_SHIFT_RIGHT && insn->b.kind == OPERAND_IMMEDIATE)
		return a >> (insn->b.immediate & (insn->dst.bytes * 8 - 1));
	return whole;
}

uint64_t path_bound(const struct path *path, unsigned int index, unsigned int reg)
{
	return register_bound(path, index, reg, MOST_DEPTH);
}
