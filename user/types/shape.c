#include "types/shape.h"

enum {
	LOOK_AHEAD_INSNS = 6
};

static bool has_immediate(const struct insn *insn)
{
	return insn->b.kind == OPERAND_IMMEDIATE;
}

/* `test` and `or` name their bits; `and` names those that it leaves alone. */
static uint64_t bits_in_memory(const struct insn *insn)
{
	if (!has_immediate(insn))
		return 0;
	if (insn->kind == INSN_TEST || insn->kind == INSN_OR || insn->kind == INSN_XOR)
		return insn->b.immediate;
	return insn->kind == INSN_AND ? ~(uint64_t)insn->b.immediate : 0;
}

/* Follows a loaded word through the shifts and the mask that cut one field from it. */
static uint64_t bits_after_load(const struct insn *load, const struct insn *last)
{
	uint64_t shift = 0;
	uint8_t reg = load->dst.reg;

	for (const struct insn *insn = load + 1; insn <= last && insn <= load + LOOK_AHEAD_INSNS;
	     insn++) {
		if (!((insn->read | insn->written) & register_bit(reg)))
			continue;
		if (insn->a.reg != reg || (!has_immediate(insn) && insn->kind != INSN_MOVE))
			break;
		if (insn->kind == INSN_AND || insn->kind == INSN_TEST)
			return (uint64_t)insn->b.immediate << shift;
		if (insn->kind != INSN_SHIFT_RIGHT && insn->kind != INSN_MOVE)
			break;
		if (insn->kind == INSN_SHIFT_RIGHT)
			shift = (shift + insn->b.immediate) % 64;
		reg = insn->dst.reg;
	}
	return shift ? 1ULL << shift : 0;
}

/* A load whose word is written back changed is the first half of a store to other bits. */
static bool is_written_back(const struct insn *load, const struct insn *last)
{
	for (const struct insn *insn = load + 1;
	     insn <= last && insn <= load + 2 * LOOK_AHEAD_INSNS; insn++) {
		if (insn->op == OP_STORE && insn->memory.base == load->memory.base &&
		    insn->memory.displacement == load->memory.displacement)
			return true;
	}
	return false;
}

struct member_query shape_of(const struct function *function, const struct insn *insn)
{
	const struct insn *last = block_last(function, function_block_of(function, insn));
	struct member_query shape = { .bytes = insn->memory.bytes };

	if (insn->dst2.kind == OPERAND_REGISTER ||
	    (insn->kind == INSN_STORE && insn->b.kind != OPERAND_NONE))
		shape.bytes /= 2;
	shape.is_vector =
		(insn->read | insn->written) >> REGISTER_VECTOR && insn->kind != INSN_CALL;
	if (insn->kind != INSN_LOAD)
		shape.bit_mask = bits_in_memory(insn);
	else if (!is_written_back(insn, last))
		shape.bit_mask = bits_after_load(insn, last);
	return shape;
}
