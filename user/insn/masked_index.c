#include "insn/masked_index.h"

/* A register's value, moved left by `shift` (right if negative), then masked. */
struct term {
	unsigned int reg;
	int shift;
	uint64_t mask;
};

static uint64_t shifted(uint64_t bits, int left)
{
	if (left <= -64 || left >= 64)
		return 0;
	return left < 0 ? bits >> -left : bits << left;
}

static uint64_t low_bytes(unsigned int bytes)
{
	return shifted(UINT64_MAX, 8 * (int)bytes - 64);
}

/* Each step goes back past one operation that made the term's register. */
static void undo_mask(struct term *term, uint64_t mask)
{
	term->mask &= shifted(mask, term->shift);
}

static void undo_shift(struct term *term, int left)
{
	undo_mask(term, shifted(UINT64_MAX, left));
	term->shift += left;
}

static bool undo_operand(struct term *term, const struct operand *operand)
{
	undo_shift(term, operand->shift);
	undo_mask(term, low_bytes(operand->bytes));
	term->reg = operand->reg;
	return operand->kind == OPERAND_REGISTER && operand->reg < REGISTER_VECTOR &&
	       !operand->is_signed;
}

static bool survives(unsigned int reg, const struct insn *from, const struct insn *access)
{
	for (; from <= access; from++)
		if (from->written & register_bit(reg))
			return false;
	return true;
}

/* One addend becomes the base, which the address must not have yet. */
static bool undo_add(struct term *term, const struct insn *add, const struct insn *access,
		     uint8_t *base)
{
	bool a_stays = add->a.kind == OPERAND_REGISTER && survives(add->a.reg, add, access);
	const struct operand *stays = a_stays ? &add->a : &add->b;

	if (*base != RECIPE_REGISTER_NONE || term->shift || term->mask != UINT64_MAX ||
	    stays->kind != OPERAND_REGISTER || stays->reg >= REGISTER_VECTOR || stays->bytes != 8 ||
	    stays->shift || !survives(stays->reg, add, access))
		return false;
	*base = stays->reg;
	return undo_operand(term, a_stays ? &add->b : &add->a);
}

static bool undo(struct term *term, const struct insn *insn, const struct insn *access,
		 uint8_t *base)
{
	bool by_constant = insn->b.kind == OPERAND_IMMEDIATE;
	int count = (int)(insn->b.immediate & (insn->dst.bytes * 8 - 1));

	/* A narrower result leaves the rest of its register as it was. */
	if (insn->dst.kind != OPERAND_REGISTER || insn->dst.reg != term->reg || insn->dst.bytes < 4)
		return false;
	undo_mask(term, low_bytes(insn->dst.bytes));
	if ((insn->flags & INSN_FILLS_SIGN) &&
	    (term->mask & ~shifted(low_bytes(insn->dst.bytes) >> count, term->shift)))
		return false;
	if (insn->kind == INSN_ADD)
		return undo_add(term, insn, access, base);
	if (insn->kind == INSN_AND && by_constant)
		undo_mask(term, insn->b.immediate);
	else if (insn->kind == INSN_SHIFT_LEFT && by_constant)
		undo_shift(term, count);
	else if (insn->kind == INSN_SHIFT_RIGHT && by_constant)
		undo_shift(term, -count);
	else if (insn->kind != INSN_MOVE)
		return false;
	return undo_operand(term, &insn->a);
}

static bool take_term(const struct term *term, uint8_t base, struct recipe *recipe)
{
	int left = term->mask ? __builtin_ctzll(term->mask) : 0;

	if (!term->mask || term->mask >> left > UINT32_MAX)
		return false;
	recipe->address = (struct recipe_sum){ recipe->address.displacement, base,
					       RECIPE_REGISTER_NONE, 0, 0 };
	recipe->bits =
		(struct recipe_bits){ term->mask >> left, term->reg, left - term->shift, left, 0 };
	recipe->flags |= RECIPE_ADD_BITS;
	return true;
}

bool rebuild_masked_index(const struct insn *first, const struct insn *access,
			  struct recipe *recipe)
{
	const struct recipe_sum *sum = &recipe->address;
	bool base_is_lost = access->written & register_bit(access->memory.base);
	bool index_is_lost = access->written & register_bit(access->memory.index);
	struct term term = { base_is_lost ? sum->base : sum->index, 0, UINT64_MAX };
	uint8_t base = base_is_lost ? sum->index : sum->base;

	if (recipe->page_miss || base_is_lost == index_is_lost || sum->extend ||
	    (base_is_lost && sum->shift))
		return false;
	undo_shift(&term, sum->shift);
	for (const struct insn *insn = access; insn > first;) {
		if (!((--insn)->written & register_bit(term.reg)))
			continue;
		if (!undo(&term, insn, access, &base))
			return false;
		if (survives(term.reg, insn, access))
			return take_term(&term, base, recipe);
	}
	return false;
}
