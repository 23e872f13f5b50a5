/* From a parsed instruction to the neutral form. */
#include "arch/ppc64/decode.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

#define ALL_VECTORS (VECTOR_REGISTERS & (REGISTER_BIT(PPC64_CTR) - 1))
#define FLAGS_SET (INSN_SETS_FLAGS | INSN_ORDERS)

enum {
	FIRST_VECTOR = 32, /* v0, among the vector-scalar registers */
	PREFIX_IS_RELATIVE_BIT = 52,
	CANARY_OFFSET = -0x7010, /* from the thread pointer */
	GREATER_BIT = 1,	 /* of a condition field's four */
};

static unsigned int vector_register(unsigned int number)
{
	return REGISTER_VECTOR + number < PPC64_OTHER_VECTORS ? REGISTER_VECTOR + number
							      : PPC64_OTHER_VECTORS;
}

static unsigned int register_of(const struct field *field, unsigned int number)
{
	switch ((enum field_sort)field->sort) {
	case SORT_GENERAL:
		return number % REGISTER_VECTOR;
	case SORT_GENERAL_OR_ZERO:
		return number ?: REGISTER_NONE;
	case SORT_FLOAT:
	case SORT_VSX:
		return vector_register(number);
	case SORT_VECTOR:
		return vector_register(FIRST_VECTOR + number);
	case SORT_LINK:
		return PPC64_LR;
	case SORT_COUNT:
		return PPC64_CTR;
	default:
		return REGISTER_NONE;
	}
}

static struct operand operand_of(const struct parsed *parsed, unsigned int which)
{
	const struct field *field = parsed->fields[which];
	int64_t value = parsed->values[which];
	struct operand operand =
		register_operand(register_of(field, value), abs(parsed->opcode->bytes));

	if (operand.reg == REGISTER_NONE)
		return immediate_operand(field->use & USE_UPPER ? value * (1 << 16) : value);
	return operand;
}

/* Of the eight condition fields, the first stands for the flags. */
static bool may_set_flags(const struct field *field, int64_t value)
{
	if (field->sort == SORT_RECORD)
		return value;
	return (field->use & USE_WRITTEN) &&
	       (field->sort == SORT_UNSIGNED || (field->sort == SORT_CONDITION && !value));
}

static void note_uses(const struct parsed *parsed, struct insn *insn)
{
	for (unsigned int i = 0; i < parsed->count; i++) {
		const struct field *field = parsed->fields[i];
		register_set registers = register_bit(register_of(field, parsed->values[i]));

		if (field->use & USE_PAIR)
			registers |= register_bit(register_of(field, parsed->values[i] + 1));
		insn->read |= field->use & USE_READ ? registers : 0;
		insn->written |= field->use & USE_WRITTEN ? registers : 0;
		if (may_set_flags(field, parsed->values[i]))
			insn->flags |= FLAGS_SET;
	}
	if (strchr(parsed->opcode->name, '.'))
		insn->flags |= FLAGS_SET;
}

/* Only whole words are followed through the vector registers that have numbers of their own. */
static bool is_followed(const struct operand *operand)
{
	return operand->kind != OPERAND_REGISTER || operand->reg < REGISTER_VECTOR ||
	       (operand->reg != PPC64_OTHER_VECTORS && operand->bytes == 8);
}

static void set_operands(const struct parsed *parsed, struct insn *insn)
{
	struct operand *slots[] = { &insn->dst, &insn->a, &insn->b, &insn->c };
	bool is_signed = parsed->opcode->bytes < 0;

	for (unsigned int i = 0; i < parsed->count && i < ARRAY_SIZE(slots); i++) {
		if (parsed->fields[i]->sort == SORT_RECORD ||
		    parsed->fields[i]->sort == SORT_CONDITION)
			continue;
		*slots[i] = operand_of(parsed, i);
		slots[i]->is_signed = i && is_signed && slots[i]->bytes < 8;
	}
	if (is_signed && insn->dst.kind == OPERAND_REGISTER)
		insn->dst.bytes = 8;
	if (is_signed && insn->kind == INSN_SHIFT_RIGHT)
		insn->flags |= INSN_FILLS_SIGN;
	if (insn->kind != INSN_MUL)
		insn->c = no_operand();
}

/* `or` is also the move, and with one register throughout a hint or a filler. */
static void simplify_or(struct insn *insn)
{
	bool adds_zero = insn->b.kind == OPERAND_IMMEDIATE && !insn->b.immediate;

	if (!adds_zero && insn->b.reg != insn->a.reg)
		return;
	insn->kind = INSN_MOVE;
	insn->b = no_operand();
	if (insn->dst.reg != insn->a.reg || (insn->flags & INSN_SETS_FLAGS))
		return;
	insn_clear(insn);
	insn->kind = INSN_NOP;
	insn->flags = adds_zero ? INSN_PADDING : 0;
}

static bool is_relative(const struct parsed *parsed)
{
	return bits_at(parsed->bits, PREFIX_IS_RELATIVE_BIT, 1);
}

static void set_relative_address(struct insn *insn, int64_t distance)
{
	insn->flags |= INSN_HAS_MEMORY | INSN_PC_RELATIVE;
	insn->memory.base = REGISTER_NONE;
	insn->memory.displacement = (int64_t)(insn->address + distance);
}

static void set_computation(const struct parsed *parsed, struct insn *insn)
{
	if (insn->kind == INSN_NOP)
		insn->flags |= INSN_PADDING;
	if (insn->kind == INSN_OTHER)
		return;
	set_operands(parsed, insn);
	if (parsed->role == ROLE_ROTATES) {
		ppc64_decode_rotation(parsed, insn);
	} else if (parsed->role == ROLE_SUBTRACTS_FROM) {
		struct operand from = insn->b.kind == OPERAND_NONE ? immediate_operand(0) : insn->b;

		insn->b = insn->a;
		insn->a = from;
	} else if (insn->kind == INSN_OR) {
		simplify_or(insn);
	} else if (is_relative(parsed)) {
		set_relative_address(insn, insn->b.immediate);
		insn->kind = INSN_LEA;
		insn->a = insn->b = no_operand();
	}
}

/* From the field at `first` on: a displacement and a base, or two registers. */
static void set_address(const struct parsed *parsed, unsigned int first, struct insn *insn)
{
	struct memory_operand *memory = &insn->memory;
	bool is_displaced = parsed->fields[first]->sort == SORT_DISPLACEMENT;
	bool updates = parsed->fields[first + is_displaced]->use & USE_WRITTEN;

	insn->flags |= INSN_HAS_MEMORY;
	memory->base = operand_of(parsed, first + is_displaced).reg;
	if (is_relative(parsed)) {
		set_relative_address(insn, parsed->values[first]);
	} else if (is_displaced) {
		memory->displacement = parsed->values[first];
		memory->writeback = updates ? (int32_t)memory->displacement : 0;
	} else if (parsed->fields[first + 1]->use & USE_READ) {
		*(memory->base == REGISTER_NONE ? &memory->base : &memory->index) =
			parsed->values[first + 1];
		insn->flags |= updates ? INSN_KEEPS_ADDRESS : 0;
	}
}

/* The back chain, and the slots of the link register and the TOC pointer. */
static bool links_frames(const struct insn *insn)
{
	const struct memory_operand *memory = &insn->memory;
	unsigned int reg = insn->kind == INSN_LOAD ? insn->dst.reg : insn->a.reg;

	return memory->base == PPC64_SP && memory->bytes == 8 &&
	       ((insn->written & REGISTER_BIT(PPC64_SP)) ||
		(reg == 0 && memory->displacement == PPC64_LINK_SLOT) ||
		(reg == PPC64_TOC && memory->displacement == PPC64_TOC_SLOT));
}

static void set_access(const struct parsed *parsed, enum access_op op, struct insn *insn)
{
	bool has_data = parsed->fields[0]->sort != SORT_GENERAL_OR_ZERO;

	insn->op = op;
	insn->memory.bytes = abs(parsed->opcode->bytes);
	set_address(parsed, has_data, insn);
	if (insn->kind == INSN_LOAD) {
		insn->a = memory_operand(insn->memory.bytes);
		insn->a.is_signed = parsed->opcode->bytes < 0;
		insn->dst = operand_of(parsed, 0);
		if (insn->dst.reg < REGISTER_VECTOR && insn->dst.bytes < 8)
			insn->dst.bytes = insn->a.is_signed ? 8 : 4;
	} else if (insn->kind == INSN_STORE) {
		insn->dst = memory_operand(insn->memory.bytes);
		insn->a = operand_of(parsed, 0);
	}
	if (links_frames(insn) ||
	    (insn->memory.base == PPC64_THREAD && insn->memory.displacement == CANARY_OFFSET))
		insn->op = OP_STACK;
}

struct branch ppc64_branch_of(const struct parsed *parsed)
{
	const int64_t *values = parsed->values;

	if (parsed->count == 2)
		return (struct branch){ VIA_DISTANCE, BO_ALWAYS, 0, values[0], values[1] };
	if (parsed->fields[2]->sort == SORT_SIGNED)
		return (struct branch){ VIA_DISTANCE, values[0], values[1], values[2], values[3] };
	return (struct branch){ bits_at(parsed->bits, 10, 1) ? VIA_COUNT : VIA_LINK, values[0],
				values[1], 0, values[3] };
}

/* The comparison, and not the branch, tells whether it is signed. */
static enum condition condition_of(const struct branch *branch)
{
	if ((branch->options & BO_ALWAYS) != BO_KEEPS_COUNT ||
	    branch->condition_bit % 4 != GREATER_BIT)
		return CONDITION_OTHER;
	return branch->options & BO_IF_SET ? CONDITION_ABOVE : CONDITION_BELOW_OR_EQUAL;
}

/* As bpf/arch/ gives them: "less" is the sign. */
static uint16_t taken_when(const struct branch *branch)
{
	static const uint16_t when_set[] = { WHEN_SIGN, ALWAYS ^ (WHEN_SIGN | WHEN_ZERO),
					     WHEN_ZERO };

	if ((branch->options & BO_ALWAYS) != BO_KEEPS_COUNT ||
	    branch->condition_bit >= ARRAY_SIZE(when_set))
		return 0;
	return when_set[branch->condition_bit] ^ (branch->options & BO_IF_SET ? 0 : ALWAYS);
}

/* One that may return, or leave through a register, is an INSN_BRANCH with no target. */
static void set_branch(const struct branch *branch, struct insn *insn)
{
	bool is_sure = (branch->options & BO_ALWAYS) == BO_ALWAYS;

	insn->kind = branch->links ? INSN_CALL : is_sure ? INSN_JUMP : INSN_BRANCH;
	insn->condition = condition_of(branch);
	insn->taken_when = taken_when(branch);
	if (!(branch->options & BO_KEEPS_COUNT))
		insn->read = insn->written = REGISTER_BIT(PPC64_CTR);
	if (branch->via == VIA_DISTANCE)
		insn->target = insn->address + branch->distance;
	else if (branch->via == VIA_LINK && insn->kind == INSN_JUMP)
		insn->kind = INSN_RETURN;
	else if (insn->kind != INSN_BRANCH)
		insn->a = register_operand(branch->via == VIA_LINK ? PPC64_LR : PPC64_CTR, 8);
	insn->read |= register_bit(insn->a.reg);
	if (branch->links && branch->distance == PPC64_WORD_BYTES) { /* it only wants its address */
		insn->kind = INSN_OTHER;
		insn->target = 0;
		insn->written |= REGISTER_BIT(PPC64_LR);
	} else if (branch->links) {
		insn->written = ppc64_ops.isa.abi.call_clobbered;
	}
}

static void set_meaning(const struct parsed *parsed, struct insn *insn)
{
	struct branch branch;

	insn->kind = parsed->opcode->kind;
	note_uses(parsed, insn);
	if (parsed->role == ROLE_RESERVES || parsed->role == ROLE_STORES_IF_RESERVED ||
	    parsed->role == ROLE_UPDATES_ATOMICALLY)
		insn->flags |= INSN_ATOMIC;
	switch (parsed->role) {
	case ROLE_COMPUTES:
	case ROLE_SUBTRACTS_FROM:
	case ROLE_ROTATES:
		return set_computation(parsed, insn);
	case ROLE_BRANCHES:
		branch = ppc64_branch_of(parsed);
		return set_branch(&branch, insn);
	case ROLE_CALLS_SYSTEM: /* scv leaves its return address in the link register; sc does not
				 */
		insn->flags |= INSN_SETS_FLAGS;
		insn->written = ppc64_ops.isa.abi.call_clobbered & ~ALL_VECTORS &
				~(parsed->bits & 1 ? 0 : REGISTER_BIT(PPC64_LR));
		return;
	case ROLE_LOADS:
	case ROLE_RESERVES:
		return set_access(parsed, OP_LOAD, insn);
	case ROLE_STORES:
	case ROLE_STORES_IF_RESERVED:
		return set_access(parsed, OP_STORE, insn);
	case ROLE_UPDATES_ATOMICALLY:
		return set_access(parsed, OP_RMW, insn);
	case ROLE_PREFETCHES:
		set_address(parsed, 0, insn);
		return set_prefetch(insn);
	}
}

/* What the table lacks is privileged, decimal or for matrices. False if nothing is encoded so. */
static bool set_unknown(const struct parsed *parsed, struct insn *insn)
{
	unsigned int primary = primary_opcode(parsed->bits);

	if (parsed->length > PPC64_WORD_BYTES)
		primary = 59;
	if (primary == 19 || primary == 31) {
		insn->written = ALL_VECTORS | register_bit(bits_at(parsed->bits, 21, 5)) |
				register_bit(bits_at(parsed->bits, 16, 5));
		insn->written &= ~REGISTER_BIT(PPC64_SP);
	} else if (primary == 4 || primary == 59 || primary == 60 || primary == 63) {
		insn->written = ALL_VECTORS;
	} else if (!primary) { /* the table that follows a function, for debuggers */
		insn->kind = INSN_TRAP;
		insn->flags = INSN_PADDING;
		return true;
	}
	insn->flags = INSN_SETS_FLAGS;
	return insn->written;
}

bool ppc64_decode(const uint8_t *bytes, size_t count, struct insn *insn)
{
	struct parsed parsed;

	if (!ppc64_parse(bytes, count, &parsed))
		return false;
	insn_clear(insn);
	if (parsed.opcode)
		set_meaning(&parsed, insn);
	if (!is_followed(&insn->dst) || !is_followed(&insn->a)) {
		insn->kind = INSN_OTHER;
		insn->dst = insn->a = no_operand();
	}
	insn->length = parsed.length;
	return parsed.opcode || set_unknown(&parsed, insn);
}
