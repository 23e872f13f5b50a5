/* arm64's computations and branches, through Capstone. */
#include "arch/arm64/decode.h"

#include <capstone/capstone.h>
#include <stdio.h>
#include <string.h>

#include "util/alloc.h"

enum {
	NOP = 0xd503201f,
};

/* NULL if Capstone does not know it. The result lasts until this thread's next call. */
static const cs_insn *run_capstone(uint32_t word, uint64_t address)
{
	static __thread csh handle;
	static __thread cs_insn *decoded;
	const uint8_t *bytes = (const uint8_t *)&word;
	size_t count = sizeof(word);

	if (!handle && cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) == CS_ERR_OK) {
		cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
		decoded = cs_malloc(handle);
	}
	return decoded && cs_disasm_iter(handle, &bytes, &count, &address, decoded) ? decoded
										    : NULL;
}

static struct operand register_of(unsigned int reg)
{
	static const struct {
		unsigned int first, count, number, bytes;
	} banks[] = {
		{ ARM64_REG_X0, 29, 0, 8 },
		{ ARM64_REG_X29, 1, ARM64_FP, 8 },
		{ ARM64_REG_X30, 1, ARM64_LR, 8 },
		{ ARM64_REG_SP, 1, ARM64_SP, 8 },
		{ ARM64_REG_W0, 31, 0, 4 },
		{ ARM64_REG_WSP, 1, ARM64_SP, 4 },
		{ ARM64_REG_B0, 32, REGISTER_VECTOR, 1 },
		{ ARM64_REG_H0, 32, REGISTER_VECTOR, 2 },
		{ ARM64_REG_S0, 32, REGISTER_VECTOR, 4 },
		{ ARM64_REG_D0, 32, REGISTER_VECTOR, 8 },
		{ ARM64_REG_Q0, 32, REGISTER_VECTOR, 16 },
		{ ARM64_REG_V0, 32, REGISTER_VECTOR, 16 },
#if CS_API_MAJOR >= 5
		{ ARM64_REG_Z0, 32, REGISTER_VECTOR, 16 },
#endif
	};

	if (reg == ARM64_REG_XZR || reg == ARM64_REG_WZR)
		return immediate_operand(0);
	for (size_t i = 0; i < ARRAY_SIZE(banks); i++)
		if (reg - banks[i].first < banks[i].count)
			return register_operand(banks[i].number + reg - banks[i].first,
						banks[i].bytes);
	return no_operand();
}

static struct operand shifted_right(const cs_arm64_op *source)
{
	struct operand whole = register_of(source->reg);

	if (whole.reg >= REGISTER_VECTOR)
		return no_operand();
	return (struct operand){ .kind = OPERAND_SHIFTED_RIGHT,
				 .reg = REGISTER_NONE,
				 .bytes = whole.bytes,
				 .shift = source->shift.value & 63,
				 .is_signed = source->shift.type == ARM64_SFT_ASR,
				 .source = whole.reg };
}

/* No operand for what the neutral form lacks, such as a rotation. */
static struct operand operand_of(const cs_arm64_op *source)
{
	struct operand operand = no_operand();
	unsigned int shift = source->shift.type == ARM64_SFT_LSL ? source->shift.value & 63 : 0;

	if (source->type == ARM64_OP_REG &&
	    (source->shift.type == ARM64_SFT_LSR || source->shift.type == ARM64_SFT_ASR))
		return shifted_right(source);
	if (source->shift.type > ARM64_SFT_LSL)
		return operand;
	if (source->type == ARM64_OP_IMM)
		return immediate_operand((int64_t)((uint64_t)source->imm << shift));
	if (source->type == ARM64_OP_REG)
		operand = register_of(source->reg);
	if (operand.kind != OPERAND_REGISTER)
		return operand;
	operand.shift = shift;
	if (source->ext != ARM64_EXT_INVALID) {
		operand.bytes = 1U << (source->ext - ARM64_EXT_UXTB) % 4;
		operand.is_signed = source->ext >= ARM64_EXT_SXTB;
	}
	return operand;
}

static struct operand narrowed(struct operand operand, unsigned int bytes, bool is_signed)
{
	operand.bytes = bytes;
	operand.is_signed = is_signed;
	return operand;
}

static enum insn_kind kind_of(unsigned int id)
{
	switch (id) {
	case ARM64_INS_MOV:
	case ARM64_INS_MOVZ:
	case ARM64_INS_FMOV:
		return INSN_MOVE;
	case ARM64_INS_ADD:
		return INSN_ADD;
	case ARM64_INS_SUB:
		return INSN_SUB;
#if CS_API_MAJOR >= 5 /* which tells apart those that set the flags */
	case ARM64_INS_ADDS:
		return INSN_ADD;
	case ARM64_INS_SUBS:
		return INSN_SUB;
	case ARM64_INS_ANDS:
		return INSN_AND;
#endif
	case ARM64_INS_MUL:
	case ARM64_INS_MADD:
	case ARM64_INS_UMULL:
	case ARM64_INS_UMADDL:
	case ARM64_INS_SMULL:
	case ARM64_INS_SMADDL:
		return INSN_MUL;
	case ARM64_INS_AND:
		return INSN_AND;
	case ARM64_INS_ORR:
		return INSN_OR;
	case ARM64_INS_EOR:
		return INSN_XOR;
	case ARM64_INS_LSL:
		return INSN_SHIFT_LEFT;
	case ARM64_INS_LSR:
	case ARM64_INS_ASR:
		return INSN_SHIFT_RIGHT;
	case ARM64_INS_UBFX:
	case ARM64_INS_SBFX:
		return INSN_EXTRACT;
	case ARM64_INS_BFI:
	case ARM64_INS_UBFIZ:
	case ARM64_INS_SBFIZ:
		return INSN_INSERT;
	case ARM64_INS_CSEL:
		return INSN_SELECT;
	default:
		return INSN_OTHER;
	}
}

/* An insert of a bit-field in zeros: an index scaled to the size of its element. */
static void set_scaled_index(struct insn *insn, bool is_signed)
{
	if (insn->c.immediate != 32)
		return;
	insn->kind = INSN_SHIFT_LEFT;
	insn->a = narrowed(insn->a, 4, is_signed);
	insn->c = no_operand();
}

static void set_keeping_move(uint32_t word, struct insn *insn)
{
	insn->kind = INSN_INSERT;
	insn->a = immediate_operand(bits(word, 5, 16));
	insn->b = immediate_operand(bits(word, 21, 2) * 16L);
	insn->c = immediate_operand(16);
}

/* Aliases of other instructions, whose operands need rewriting. */
static void set_alias(unsigned int id, struct insn *insn)
{
	switch (id) {
	case ARM64_INS_SXTW:
		insn->kind = INSN_MOVE;
		insn->a = narrowed(insn->a, 4, true);
		break;
	case ARM64_INS_MOVN:
		insn->kind = INSN_MOVE;
		insn->a.immediate = ~insn->a.immediate;
		break;
	case ARM64_INS_SBFIZ:
	case ARM64_INS_UBFIZ:
		set_scaled_index(insn, id == ARM64_INS_SBFIZ);
		break;
	case ARM64_INS_SMULL:
	case ARM64_INS_SMADDL:
		insn->a.is_signed = insn->b.is_signed = true;
		break;
	case ARM64_INS_NEG:
		insn->kind = INSN_SUB;
		insn->b = insn->a;
		insn->a = immediate_operand(0);
		break;
	case ARM64_INS_ORR:
		if (insn->a.kind == OPERAND_IMMEDIATE) {
			insn->kind = INSN_MOVE;
			insn->a = insn->b;
			insn->b = no_operand();
		}
		break;
	default:
		break;
	}
	if (insn->kind == INSN_MOVE && insn->dst.bytes == 4)
		insn->a.immediate = (uint32_t)insn->a.immediate;
}

static bool only_sets_flags(unsigned int id)
{
	return id == ARM64_INS_CMP || id == ARM64_INS_CMN || id == ARM64_INS_TST ||
	       id == ARM64_INS_CCMP || id == ARM64_INS_CCMN || id == ARM64_INS_FCMP ||
	       id == ARM64_INS_FCMPE || id == ARM64_INS_FCCMP || id == ARM64_INS_FCCMPE;
}

static bool merges_into_result(unsigned int id)
{
	return id == ARM64_INS_MOVK || id == ARM64_INS_BFI || id == ARM64_INS_BFXIL;
}

static void set_computation(const cs_insn *decoded, struct insn *insn)
{
	const cs_arm64 *detail = &decoded->detail->arm64;
	struct operand *slots[] = { &insn->dst, &insn->a, &insn->b, &insn->c };
	unsigned int first_slot = only_sets_flags(decoded->id);
	bool is_plain = true;

	for (unsigned int i = 0, slot = first_slot; i < detail->op_count; i++, slot++) {
		const cs_arm64_op *source = &detail->operands[i];
		uint8_t reg =
			source->type == ARM64_OP_REG ? register_of(source->reg).reg : REGISTER_NONE;
		struct operand operand = operand_of(source);

		*(slot ? &insn->read : &insn->written) |= register_bit(reg);
		is_plain &= operand.kind != OPERAND_NONE && operand.bytes <= 8;
		if (slot < ARRAY_SIZE(slots))
			*slots[slot] = operand;
	}
	if (merges_into_result(decoded->id))
		insn->read |= insn->written;
	if (detail->update_flags || first_slot)
		insn->flags |= INSN_SETS_FLAGS;
	if (decoded->id == ARM64_INS_ASR || decoded->id == ARM64_INS_SBFX ||
	    decoded->id == ARM64_INS_SBFIZ)
		insn->flags |= INSN_FILLS_SIGN;
	if (decoded->id == ARM64_INS_UBFIZ || decoded->id == ARM64_INS_SBFIZ)
		insn->flags |= INSN_CLEARS_REST;
	if (is_plain && (decoded->id == ARM64_INS_CMP || decoded->id == ARM64_INS_TST)) {
		insn->kind = decoded->id == ARM64_INS_CMP ? INSN_COMPARE : INSN_TEST;
	} else if (is_plain && insn->dst.kind == OPERAND_REGISTER) {
		insn->kind = kind_of(decoded->id);
		set_alias(decoded->id, insn);
	}
}

static struct operand vector_half(unsigned int number, bool high)
{
	struct operand operand = register_operand(REGISTER_VECTOR + number, 8);

	operand.high_half = high;
	return operand;
}

/* Compilers move pairs of pointers through vector registers: ins, dup and umov of 64 bits. */
static void set_vector_halves(uint32_t word, struct insn *insn)
{
	unsigned int to = bits(word, 0, 5), from = bits(word, 5, 5);
	bool high = bits(word, 20, 1);
	struct operand source = from == 31 ? immediate_operand(0) : register_operand(from, 8);

	if ((word & 0xffeffc00) == 0x4e083c00 && to != 31) {
		insn->kind = INSN_MOVE;
		insn->a = vector_half(from, high);
	} else if ((word & 0xffeffc00) == 0x4e081c00) {
		insn->kind = INSN_PACK;
		insn->a = high ? vector_half(to, false) : source;
		insn->b = high ? source : vector_half(to, true);
		insn->read |= insn->written;
	} else if ((word & 0xffeffc00) == 0x4e080c00) {
		insn->kind = INSN_PACK;
		insn->a = insn->b = source;
	}
}

static enum condition condition_of(unsigned int code)
{
	static const uint8_t conditions[16] = {
		[8] = CONDITION_ABOVE,
		[9] = CONDITION_BELOW_OR_EQUAL,
	};

	return conditions[code];
}

/* The low bit negates the condition. A set carry is no borrow. */
static uint16_t taken_when(unsigned int code)
{
	static const uint16_t negated[8] = {
		ALWAYS ^ WHEN_ZERO,	 WHEN_BORROW, ALWAYS ^ WHEN_SIGN,    ALWAYS ^ WHEN_OVERFLOW,
		WHEN_BORROW | WHEN_ZERO, WHEN_LESS,   WHEN_LESS | WHEN_ZERO,
	};
	uint16_t when = negated[code >> 1];

	return when && !(code & 1) ? ~when : when;
}

static void set_branch(struct insn *insn, enum insn_kind kind, int64_t words)
{
	insn->kind = kind;
	insn->target = insn->address + words * ARM64_INSN_BYTES;
}

static void set_tested_register(uint32_t word, struct insn *insn, uint64_t operand)
{
	if (bits(word, 0, 5) != 31)
		insn->a = register_operand(bits(word, 0, 5), 4U << bits(word, 31, 1));
	insn->b = immediate_operand((int64_t)operand);
	insn->taken_when = taken_when(bits(word, 24, 1));
}

/* By encoding, since Capstone 4 lacks the forms that authenticate a pointer. */
static bool decode_branch(uint32_t word, struct insn *insn)
{
	static const uint8_t by_register[8] = { INSN_JUMP,   INSN_CALL,	  INSN_RETURN, INSN_TRAP,
						INSN_RETURN, INSN_RETURN, INSN_TRAP,   INSN_TRAP };

	if ((word & 0x7c000000) == 0x14000000) {
		set_branch(insn, bits(word, 31, 1) ? INSN_CALL : INSN_JUMP,
			   signed_bits(word, 0, 26));
	} else if ((word & 0xff000000) == 0x54000000) {
		set_branch(insn, INSN_BRANCH, signed_bits(word, 5, 19));
		insn->condition = condition_of(bits(word, 0, 4));
		insn->taken_when = taken_when(bits(word, 0, 4));
	} else if ((word & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
		set_branch(insn, INSN_BRANCH, signed_bits(word, 5, 19));
		set_tested_register(word, insn, 0);
		insn->condition = condition_of(bits(word, 24, 1));
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		set_branch(insn, INSN_BRANCH, signed_bits(word, 5, 14));
		set_tested_register(word, insn,
				    1ULL << (bits(word, 31, 1) << 5 | bits(word, 19, 5)));
	} else if ((word & 0xfe000000) == 0xd6000000) {
		insn->kind = by_register[bits(word, 21, 3)];
		if (insn->kind == INSN_JUMP || insn->kind == INSN_CALL)
			insn->a = register_operand(bits(word, 5, 5), 8);
	} else {
		return false;
	}
	insn->read = register_bit(insn->a.reg);
	if (insn->kind == INSN_CALL)
		insn->written = arm64_ops.isa.abi.call_clobbered;
	return true;
}

static void set_result(uint32_t word, enum insn_kind kind, struct insn *insn)
{
	if (bits(word, 0, 5) == 31)
		return;
	insn->kind = kind;
	insn->dst = register_operand(bits(word, 0, 5), 8);
	insn->written = register_bit(insn->dst.reg);
}

static void decode_address(uint32_t word, struct insn *insn)
{
	uint64_t offset = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
	bool is_page = bits(word, 31, 1);

	set_result(word, INSN_LEA, insn);
	insn->flags |= INSN_HAS_MEMORY | INSN_PC_RELATIVE | (is_page ? INSN_PAGE : 0);
	insn->memory.displacement = (int64_t)(is_page ? (insn->address & ~0xfffULL) + (offset << 12)
						      : insn->address + offset);
}

static void decode_system(uint32_t word, struct insn *insn)
{
	if ((word & 0xfffff01f) == 0xd503201f) { /* hints, bti and paciasp among them */
		insn->kind = INSN_NOP;
		insn->flags |= word == NOP ? INSN_PADDING : 0;
	} else if ((word & 0xffffffe0) == 0xd53bd040) {
		set_result(word, INSN_THREAD_BASE, insn);
	} else if ((word & 0xffffffe0) == 0xd5384100) {
		set_result(word, INSN_CURRENT_TASK, insn);
	} else if ((word & 0xff200000) == 0xd5200000) { /* other system registers */
		set_result(word, INSN_OTHER, insn);
	} else if ((word & 0xffe00000) == 0xd4000000) { /* svc, hvc, smc */
		insn->written = register_bit(0);
	} else if ((word & 0xff000000) == 0xd4000000) {
		insn->kind = INSN_TRAP;
	} else if ((word & 0xffffffe0) == 0xd51b4200 || (word & 0xffffff9f) == 0xd500401f) {
		insn->flags |= INSN_SETS_FLAGS; /* msr nzcv; cfinv and its kin */
	}
}

/* Newer than Capstone. Nearly all such instructions write the register in their low bits. */
static void set_unknown(uint32_t word, struct insn *insn)
{
	unsigned int result = bits(word, 0, 5);

	insn->written =
		register_bit(REGISTER_VECTOR + result) | (result == 31 ? 0 : register_bit(result));
	insn->flags |= INSN_SETS_FLAGS;
}

bool arm64_decode(const uint8_t *bytes, size_t count, struct insn *insn)
{
	const cs_insn *decoded;
	uint32_t word;

	if (count < sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	insn_clear(insn);
	insn->length = ARM64_INSN_BYTES;
	if (!word) {
		insn->kind = INSN_TRAP;
		insn->flags = INSN_PADDING;
		return true;
	}
	if (!bits(word, 27, 2) && bits(word, 25, 2) != 2) /* reserved, or not allocated */
		return false;
	if (arm64_decode_memory(word, insn) || decode_branch(word, insn))
		return true;
	if ((word & 0x1f000000) == 0x10000000) {
		decode_address(word, insn);
	} else if ((word & 0xfe000000) == 0xd4000000) {
		decode_system(word, insn);
	} else if ((decoded = run_capstone(word, insn->address))) {
		set_computation(decoded, insn);
		set_vector_halves(word, insn);
		if (decoded->id == ARM64_INS_MOVK)
			set_keeping_move(word, insn);
	} else {
		set_unknown(word, insn);
	}
	return true;
}

bool arm64_format(const uint8_t *bytes, size_t count, uint64_t address, char *text,
		  size_t text_bytes)
{
	uint32_t word;

	if (count < sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	const cs_insn *decoded = run_capstone(word, address);

	if (decoded)
		snprintf(text, text_bytes, "%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "",
			 decoded->op_str);
	else
		snprintf(text, text_bytes, ".inst 0x%08x", word);
	return true;
}
