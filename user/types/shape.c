#include "types/shape.h"

enum {
	LOOK_AHEAD_INSNS = 6
};

static bool has_immediate(const struct insn *insn)
{
	return insn->b.kind == OPERAND_IMMEDIATE;
}

/* Unoptimised code for POWER puts even a small constant in a register first. */
static struct insn with_constant(const struct insn *insn)
{
	const struct insn *before = insn - 1;
	struct insn folded = *insn;

	if (before->kind == INSN_MOVE && before->a.kind == OPERAND_IMMEDIATE &&
	    insn->b.kind == OPERAND_REGISTER && before->dst.reg == insn->b.reg)
		folded.b = before->a;
	return folded;
}

/* Of an extraction or an insertion. */
static uint64_t bits_named(const struct insn *insn)
{
	return ~(~0ULL << (insn->c.immediate & 63)) << (insn->b.immediate & 63);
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

	for (const struct insn *at = load + 1; at <= last && at <= load + LOOK_AHEAD_INSNS; at++) {
		const struct insn folded = with_constant(at), *insn = &folded;

		if (!((insn->read | insn->written) & register_bit(reg)))
			continue;
		if (insn->a.reg != reg || (!has_immediate(insn) && insn->kind != INSN_MOVE))
			break;
		if (insn->kind == INSN_EXTRACT)
			return bits_named(insn) << shift;
		if (insn->kind == INSN_AND || insn->kind == INSN_TEST ||
		    (insn->kind == INSN_BRANCH && insn->b.immediate))
			return (uint64_t)insn->b.immediate << shift;
		if (insn->kind != INSN_SHIFT_RIGHT && insn->kind != INSN_MOVE)
			break;
		if (insn->kind == INSN_SHIFT_RIGHT)
			shift = (shift + insn->b.immediate) % 64;
		reg = insn->dst.reg;
	}
	return shift ? 1ULL << shift : 0;
}

/* Follows a loaded word through the masks that change some of its bits. */
static uint64_t bits_changed(const struct insn *load, const struct insn *store)
{
	uint8_t reg = load->dst.reg;
	uint64_t bits = 0;

	for (const struct insn *at = load + 1; at < store; at++) {
		const struct insn folded = with_constant(at), *insn = &folded;

		if (insn->kind == INSN_INSERT && insn->dst.reg == reg)
			bits |= bits_named(insn);
		if (insn->a.reg != reg || insn->dst.kind != OPERAND_REGISTER)
			continue;
		bits |= bits_in_memory(insn);
		reg = insn->dst.reg;
	}
	return bits;
}

/* The other half of a load and a store that change one word; NULL if there is none. */
static const struct insn *partner_of(const struct insn *insn, const struct insn *limit)
{
	int direction = limit > insn ? 1 : -1;
	const struct insn *other = insn;

	for (int i = 0; i < 2 * LOOK_AHEAD_INSNS && other != limit; i++) {
		other += direction;
		if (other->kind == (direction > 0 ? INSN_STORE : INSN_LOAD) &&
		    other->memory.base == insn->memory.base &&
		    other->memory.displacement == insn->memory.displacement)
			return other;
	}
	return NULL;
}

static uint64_t bits_of(const struct function *function, const struct insn *insn)
{
	const struct block *block = function_block_of(function, insn);
	const struct insn *partner;

	if (insn->kind == INSN_STORE) {
		partner = partner_of(insn, block_first(function, block));
		return partner ? bits_changed(partner, insn) : 0;
	}
	if (insn->kind != INSN_LOAD)
		return bits_in_memory(insn);
	partner = partner_of(insn, block_last(function, block));
	return partner ? bits_changed(insn, partner)
		       : bits_after_load(insn, block_last(function, block));
}

struct member_query shape_of(const struct function *function, const struct insn *insn)
{
	struct member_query shape = { .bytes = insn->memory.bytes };

	if (insn->dst2.kind == OPERAND_REGISTER ||
	    (insn->kind == INSN_STORE && insn->b.kind != OPERAND_NONE))
		shape.bytes /= 2;
	shape.is_vector = shape_is_vector(insn);
	shape.bit_mask = bits_of(function, insn);
	return shape;
}
