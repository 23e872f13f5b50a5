/* What an x86-64 instruction computes, in the neutral form. */
#include "arch/x86/decode.h"

#define M(name) ZYDIS_MNEMONIC_##name
/* The SSE instruction and its AVX twin. */
#define SSE_AVX(name) M(name) : case M(V##name)

static void set(struct insn *insn, enum insn_kind kind, struct operand dst, struct operand a,
		struct operand b)
{
	insn->kind = kind;
	insn->dst = dst;
	insn->a = a;
	insn->b = b;
}

static void set_move(struct insn *insn, struct operand dst, struct operand source)
{
	enum insn_kind kind = dst.kind == OPERAND_MEMORY ? INSN_STORE : INSN_MOVE;

	if (source.kind == OPERAND_MEMORY)
		kind = INSN_LOAD;
	if (source.kind == OPERAND_IMMEDIATE && dst.kind == OPERAND_REGISTER && dst.bytes == 4)
		source.immediate = (uint32_t)source.immediate;
	if (kind == INSN_LOAD && insn->memory.segment == SEGMENT_FS && !insn->read &&
	    !insn->memory.displacement && source.bytes == 8)
		kind = INSN_THREAD_BASE;
	set(insn, kind, dst, source, no_operand());
}

static struct operand with_sign(struct operand operand)
{
	operand.is_signed = true;
	return operand;
}

static struct operand half(struct operand operand, bool high)
{
	operand.bytes = 8;
	operand.high_half = high && operand.kind == OPERAND_REGISTER;
	return operand;
}

/* dst = a op b, where SSE and most general instructions name dst only once. */
static void set_binary(struct insn *insn, enum insn_kind kind, const struct x86_operands *operands)
{
	const struct operand *sources = &operands->items[operands->count - 2];

	if ((kind == INSN_XOR || kind == INSN_SUB) && sources[0].kind == OPERAND_REGISTER &&
	    sources[0].reg == sources[1].reg) {
		set_move(insn, operands->items[0], immediate_operand(0));
		insn->read = 0;
	} else {
		set(insn, kind, operands->items[0], sources[0], sources[1]);
	}
}

static enum insn_kind binary_kind(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case M(ADD):
		return INSN_ADD;
	case M(SUB):
		return INSN_SUB;
	case M(IMUL):
		return INSN_MUL;
	case M(AND):
		return INSN_AND;
	case M(OR):
		return INSN_OR;
	case M(XOR):
	case SSE_AVX(PXOR):
	case SSE_AVX(XORPS):
		return INSN_XOR;
	case M(SHL):
	case M(SHLX):
		return INSN_SHIFT_LEFT;
	case M(SHR):
	case M(SHRX):
	case M(SAR):
	case M(SARX):
		return INSN_SHIFT_RIGHT;
	default:
		return INSN_OTHER;
	}
}

static bool is_plain_move(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case M(MOV):
	case M(MOVZX):
	case M(MOVNTI):
	case SSE_AVX(MOVD):
	case SSE_AVX(MOVQ):
	case SSE_AVX(MOVSS):
	case SSE_AVX(MOVSD):
	case SSE_AVX(MOVAPS):
	case SSE_AVX(MOVAPD):
	case SSE_AVX(MOVUPS):
	case SSE_AVX(MOVUPD):
	case SSE_AVX(MOVDQA):
	case SSE_AVX(MOVDQU):
	case SSE_AVX(MOVNTDQ):
	case SSE_AVX(LDDQU):
	case M(VMOVDQA32):
	case M(VMOVDQA64):
	case M(VMOVDQU8):
	case M(VMOVDQU16):
	case M(VMOVDQU32):
	case M(VMOVDQU64):
		return true;
	default:
		return false;
	}
}

/* Compilers move pairs of pointers through vector registers. */
static void set_vector_halves(ZydisMnemonic mnemonic, const struct x86_operands *operands,
			      struct insn *insn)
{
	const struct operand *first = operands->items, *last = first + operands->count - 1;
	struct operand whole = register_operand(first->reg, 16);

	switch (mnemonic) {
	case SSE_AVX(MOVHPS):
	case SSE_AVX(PUNPCKLQDQ):
	case SSE_AVX(MOVLHPS):
		if (first->kind == OPERAND_MEMORY)
			set_move(insn, *first, half(*last, true));
		else if (first->bytes <= 16)
			set(insn, INSN_PACK, whole, half(last[-1], false), half(*last, false));
		break;
	case SSE_AVX(MOVHLPS):
		set(insn, INSN_PACK, whole, half(*last, true), half(last[-1], true));
		break;
	case SSE_AVX(PINSRQ):
		if (last->immediate & 1)
			set(insn, INSN_PACK, whole, half(last[-2], false), last[-1]);
		else
			set(insn, INSN_PACK, whole, last[-1], half(last[-2], true));
		break;
	case SSE_AVX(PEXTRQ):
		set_move(insn, *first, half(last[-1], last->immediate & 1));
		break;
	default:
		break;
	}
}

static void set_exchange(struct insn *insn, struct operand first, struct operand second)
{
	struct operand reg = first.kind == OPERAND_MEMORY ? second : first;

	if (!(insn->flags & INSN_HAS_MEMORY)) {
		set(insn, INSN_SWAP, first, second, no_operand());
		return;
	}
	set(insn, INSN_EXCHANGE, reg, reg, no_operand());
	insn->flags |= INSN_ATOMIC;
}

static void set_computation(ZydisMnemonic mnemonic, const struct x86_operands *operands,
			    struct insn *insn)
{
	struct operand first = operands->items[0], second = operands->items[1], none = no_operand();

	switch (mnemonic) {
	case M(MOVSX):
	case M(MOVSXD):
		return set_move(insn, first, with_sign(second));
	case M(CDQE):
		return set_move(insn, register_operand(X86_RAX, 8),
				with_sign(register_operand(X86_RAX, 4)));
	case M(LEA):
		return set(insn, insn->flags & INSN_ODD_ADDRESS ? INSN_OTHER : INSN_LEA, first,
			   none, none);
	case M(INC):
		return set(insn, INSN_ADD, first, first, immediate_operand(1));
	case M(DEC):
		return set(insn, INSN_SUB, first, first, immediate_operand(1));
	case M(NEG):
		return set(insn, INSN_SUB, first, immediate_operand(0), first);
	case M(CMP):
		return set(insn, INSN_COMPARE, none, first, second);
	case M(TEST):
		return set(insn, INSN_TEST, none, first, second);
	case M(XCHG):
		return set_exchange(insn, first, second);
	case M(XADD):
	case M(CMPXCHG):
		if (first.kind == OPERAND_MEMORY)
			set(insn, INSN_EXCHANGE,
			    mnemonic == M(XADD) ? second : register_operand(X86_RAX, first.bytes),
			    second, none);
		return;
	case M(LEAVE):
		return set(insn, INSN_LEAVE, none, none, none);
	default:
		return set_vector_halves(mnemonic, operands, insn);
	}
}

static enum condition condition_of(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case M(JNBE):
		return CONDITION_ABOVE;
	case M(JBE):
		return CONDITION_BELOW_OR_EQUAL;
	default:
		return CONDITION_OTHER;
	}
}

/* The low bit of the opcode negates the condition. */
static uint16_t taken_when(unsigned int opcode)
{
	static const uint16_t conditions[8] = {
		WHEN_OVERFLOW, WHEN_BORROW, WHEN_ZERO, WHEN_BORROW | WHEN_ZERO,
		WHEN_SIGN,     0,	    WHEN_LESS, WHEN_LESS | WHEN_ZERO,
	};
	uint16_t when = opcode >= 0x70 && opcode < 0x90 ? conditions[opcode >> 1 & 7] : 0;

	return when && (opcode & 1) ? ~when : when;
}

static void set_transfer(struct insn *insn, enum insn_kind kind, struct operand destination)
{
	/* xend and xabort are filed under branches, and name no destination. */
	if (destination.kind == OPERAND_NONE)
		return;
	insn->kind = kind;
	if (destination.kind == OPERAND_IMMEDIATE)
		insn->target = insn_end(insn) + destination.immediate;
	else
		insn->a = destination;
	if (kind == INSN_CALL)
		insn->written = x86_ops.isa.abi.call_clobbered;
}

static bool set_control_flow(const ZydisDecodedInstruction *decoded, struct operand first,
			     struct insn *insn)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		set_transfer(insn, INSN_CALL, first);
		return true;
	case ZYDIS_CATEGORY_UNCOND_BR:
		if (decoded->mnemonic == M(JMP))
			set_transfer(insn, INSN_JUMP, first);
		return true;
	case ZYDIS_CATEGORY_COND_BR:
		set_transfer(insn, INSN_BRANCH, first);
		insn->condition = condition_of(decoded->mnemonic);
		insn->taken_when = taken_when(decoded->opcode);
		return true;
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_SYSRET:
		insn->kind = INSN_RETURN;
		return true;
	case ZYDIS_CATEGORY_SYSCALL:
		insn->written |= register_bit(X86_RAX);
		return true;
	default:
		return false;
	}
}

static bool set_nop_or_trap(const ZydisDecodedInstruction *decoded, struct insn *insn)
{
	ZydisMnemonic mnemonic = decoded->mnemonic;

	if (mnemonic == M(UD0) || mnemonic == M(UD1) || mnemonic == M(UD2) || mnemonic == M(INT3))
		insn->kind = INSN_TRAP;
	else if (mnemonic == M(NOP) || mnemonic == M(ENDBR64) || mnemonic == M(PAUSE))
		insn->kind = INSN_NOP;
	else
		return false;
	insn->op = OP_NONE;
	insn->read = insn->written = 0;
	insn->flags = mnemonic == M(NOP) || mnemonic == M(INT3) ? INSN_PADDING : 0;
	return true;
}

static bool are_all_tracked(const struct x86_operands *operands)
{
	for (unsigned int i = 0; i < operands->count; i++)
		if (operands->items[i].kind == OPERAND_NONE)
			return false;
	return true;
}

void x86_set_kind(const ZydisDecodedInstruction *decoded, const struct x86_operands *operands,
		  struct insn *insn)
{
	struct operand first = operands->count ? operands->items[0] : no_operand();
	ZydisMnemonic mnemonic = decoded->mnemonic;

	if (set_nop_or_trap(decoded, insn) || set_control_flow(decoded, first, insn))
		return;
	if (decoded->meta.category == ZYDIS_CATEGORY_PREFETCH)
		set_prefetch(insn);
	else if (mnemonic == M(PUSH) || mnemonic == M(PUSHFQ))
		set(insn, INSN_PUSH, no_operand(), first, no_operand());
	else if (mnemonic == M(POP) || mnemonic == M(POPFQ))
		set(insn, INSN_POP, first, no_operand(), no_operand());
	else if (!are_all_tracked(operands))
		return;
	else if (operands->count == 2 && is_plain_move(mnemonic))
		set_move(insn, first, operands->items[1]);
	else if (operands->count >= 2 && binary_kind(mnemonic) != INSN_OTHER)
		set_binary(insn, binary_kind(mnemonic), operands);
	else if (decoded->meta.category == ZYDIS_CATEGORY_CMOV)
		set_binary(insn, INSN_SELECT, operands);
	else if (operands->count || mnemonic == M(CDQE) || mnemonic == M(LEAVE))
		set_computation(mnemonic, operands, insn);
}
