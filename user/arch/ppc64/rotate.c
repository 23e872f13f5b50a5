/* POWER shifts, masks and moves bit-fields with one kind of instruction: rotate left, then mask. */
#include "arch/ppc64/decode.h"

enum {
	RLDICL,
	RLDICR,
};

struct rotation {
	unsigned int width, left;
	uint64_t mask;
};

static uint64_t low_bits(unsigned int count)
{
	return count < 64 ? (1ULL << count) - 1 : UINT64_MAX;
}

/* The mask's first and last bit are numbered from the top, and it may wrap around. */
static struct rotation rotation_of(const struct parsed *parsed)
{
	unsigned int width = parsed->opcode->bytes * 8, left = parsed->values[2];
	unsigned int first = parsed->values[3], last = width - 1 - left;

	if (width == 32) {
		last = parsed->values[4];
	} else if (parsed->opcode->code == RLDICL) {
		last = 63;
	} else if (parsed->opcode->code == RLDICR) {
		last = first;
		first = 0;
	}
	uint64_t from_first = low_bits(width - first);
	uint64_t to_last = low_bits(width) & ~low_bits(width - 1 - last);

	return (struct rotation){ width, left,
				  first <= last ? from_first & to_last : from_first | to_last };
}

static void set_operation(struct insn *insn, enum insn_kind kind, uint64_t number)
{
	insn->kind = kind;
	insn->b = immediate_operand((int64_t)number);
}

static void set_masking(struct insn *insn, uint64_t mask)
{
	if (mask != UINT32_MAX) {
		set_operation(insn, INSN_AND, mask);
		return;
	}
	insn->kind = INSN_MOVE;
	insn->a.bytes = 4;
}

/* `count` bits of the source go from bit `from` to bit `to`, among zeros. */
static void set_moved_bits(struct insn *insn, unsigned int from, unsigned int to,
			   unsigned int count)
{
	unsigned int width = insn->dst.bytes * 8;

	if (!from && (to + count == width || count == 32)) {
		insn->a.bytes = to + count == width ? width / 8 : 4;
		set_operation(insn, INSN_SHIFT_LEFT, to);
	} else if (!to && from + count == width) {
		set_operation(insn, INSN_SHIFT_RIGHT, from);
	} else {
		set_operation(insn, INSN_EXTRACT, from);
		insn->c = immediate_operand(count);
		insn->dst.shift = to;
	}
}

void ppc64_decode_rotation(const struct parsed *parsed, struct insn *insn)
{
	struct rotation rotation = rotation_of(parsed);
	unsigned int to = __builtin_ctzll(rotation.mask);
	unsigned int count = __builtin_popcountll(rotation.mask);
	unsigned int from = (to - rotation.left) % rotation.width;
	bool is_one_run = rotation.mask >> to == low_bits(count) && from + count <= rotation.width;
	bool inserts = insn->kind == INSN_INSERT;

	insn->kind = INSN_OTHER;
	insn->b = insn->c = no_operand();
	if (inserts && is_one_run && !from) {
		set_operation(insn, INSN_INSERT, to);
		insn->c = immediate_operand(count);
	} else if (!inserts && !rotation.left) {
		set_masking(insn, rotation.mask);
	} else if (!inserts && is_one_run) {
		set_moved_bits(insn, from, to, count);
	}
}
