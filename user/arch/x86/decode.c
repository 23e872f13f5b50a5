/* x86-64 through Zydis: registers, the memory operand and what is done to it. */
#include "arch/x86/decode.h"

#include <string.h>

#include "arch/x86/memo.h"

enum {
	CANARY_OFFSET = 0x28, /* in the thread's block, or the kernel's per-CPU one */
};

static uint8_t register_of(ZydisRegister reg)
{
	static const uint8_t first_eight[] = { X86_RAX, X86_RCX, X86_RDX, X86_RBX,
					       X86_RSP, X86_RBP, X86_RSI, X86_RDI };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

	if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_RDI)
		return first_eight[whole - ZYDIS_REGISTER_RAX];
	if (whole >= ZYDIS_REGISTER_R8 && whole <= ZYDIS_REGISTER_R15)
		return X86_R8 + (whole - ZYDIS_REGISTER_R8);
	if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
		return REGISTER_VECTOR + (whole - ZYDIS_REGISTER_ZMM0);
	return REGISTER_NONE;
}

/* No operand for what the neutral form lacks: ah, masks, segments, the x87 stack. */
static struct operand operand_of(const ZydisDecodedOperand *operand)
{
	uint8_t reg;

	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return immediate_operand(operand->imm.value.s);
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return memory_operand(operand->size <= 512 ? operand->size / 8 : 0);
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
		return no_operand();
	reg = register_of(operand->reg.value);
	return reg == REGISTER_NONE ? no_operand() : register_operand(reg, operand->size / 8);
}

static void note_registers(const ZydisDecodedOperand *operand, struct insn *insn)
{
	register_set reg;

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		insn->read |= register_bit(register_of(operand->mem.base)) |
			      register_bit(register_of(operand->mem.index));
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return;
	reg = register_bit(register_of(operand->reg.value));
	if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
		insn->read |= reg;
	if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return;
	insn->written |= reg;
	if (ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_FLAGS)
		insn->flags |= INSN_SETS_FLAGS;
}

/* As in vpgatherqd. No other such name has a q before its last letter. */
static bool has_wide_indexes(ZydisMnemonic mnemonic)
{
	const char *name = ZydisMnemonicGetString(mnemonic), *q = strchr(name, 'q');

	return q && q[1];
}

static void set_memory(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operand,
		       struct insn *insn)
{
	struct memory_operand *memory = &insn->memory;
	bool is_address_only = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN;

	insn->flags |= INSN_HAS_MEMORY;
	memory->base = register_of(operand->mem.base);
	memory->index = register_of(operand->mem.index);
	memory->shift = operand->mem.scale ? __builtin_ctz(operand->mem.scale) : 0;
	memory->displacement = operand->mem.disp.value;
	memory->bytes = is_address_only ? 0 : operand->size / 8;
	if (operand->mem.segment == ZYDIS_REGISTER_FS)
		memory->segment = SEGMENT_FS;
	if (operand->mem.segment == ZYDIS_REGISTER_GS)
		memory->segment = SEGMENT_GS;
	if (operand->mem.base == ZYDIS_REGISTER_RIP) {
		insn->flags |= INSN_PC_RELATIVE;
		memory->displacement = (int64_t)(insn_end(insn) + memory->displacement);
	}
	if (decoded->address_width != 64 || decoded->mnemonic == ZYDIS_MNEMONIC_XLAT ||
	    (!is_address_only && operand->mem.type != ZYDIS_MEMOP_TYPE_MEM))
		insn->flags |= INSN_ODD_ADDRESS;
	if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB && !has_wide_indexes(decoded->mnemonic)) {
		memory->index_bytes = 4;
		memory->index_signed = true;
	}
}

static enum access_op op_of(const ZydisDecodedOperand *operand)
{
	bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;

	if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		return reads ? OP_RMW : OP_STORE;
	return reads ? OP_LOAD : OP_NONE;
}

static bool is_stack_slot(const ZydisDecodedOperand *operand)
{
	return operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	       (operand->mem.base == ZYDIS_REGISTER_RSP || operand->mem.base == ZYDIS_REGISTER_RBP);
}

static void note_memory(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operand,
			struct insn *insn)
{
	if (is_stack_slot(operand)) {
		if (!(insn->flags & INSN_HAS_MEMORY))
			insn->op = OP_STACK;
		return;
	}
	if (insn->flags & INSN_HAS_MEMORY) {
		insn->flags |= INSN_TWO_ADDRESSES;
		if (operand->mem.base != ZYDIS_REGISTER_RDI)
			return;
	}
	set_memory(decoded, operand, insn);
	insn->op = op_of(operand);
}

/* The direction flag is taken to be clear, as the ABI has it. */
static void note_string_operation(const ZydisDecodedInstruction *decoded, struct insn *insn)
{
	insn->memory.writeback = insn->memory.bytes;
	insn->written |= register_bit(insn->memory.base);
	if (insn->flags & INSN_TWO_ADDRESSES) {
		insn->memory.second_base = X86_RSI;
		insn->written |= register_bit(X86_RSI);
	}
	if (decoded->attributes &
	    (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
		insn->flags |= INSN_REPEATS;
}

static bool is_canary(const struct insn *insn)
{
	return insn->memory.segment != SEGMENT_NONE && insn->memory.base == REGISTER_NONE &&
	       insn->memory.index == REGISTER_NONE && insn->memory.displacement == CANARY_OFFSET;
}

/* Port I/O, additions of single bytes (as zeros read), far transfers, prefixes that do nothing. */
static bool is_unlikely(const ZydisDecodedInstruction *decoded, const struct insn *insn)
{
	ZydisInstructionCategory category = decoded->meta.category;

	for (unsigned int i = 0; i < decoded->raw.prefix_count; i++)
		if (decoded->raw.prefixes[i].type == ZYDIS_PREFIX_TYPE_IGNORED &&
		    insn->kind != INSN_NOP && insn->kind != INSN_RETURN && insn->kind != INSN_CALL)
			return true;
	/* The end of `add reg, imm8` reads so. */
	if (category == ZYDIS_CATEGORY_ROTATE && insn->memory.bytes == 1)
		return true;
	return category == ZYDIS_CATEGORY_IO || category == ZYDIS_CATEGORY_IOSTRINGOP ||
	       category == ZYDIS_CATEGORY_FLAGOP ||
	       decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	       (decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && !decoded->opcode &&
		(insn->flags & INSN_HAS_MEMORY));
}

static bool run_zydis(const uint8_t *bytes, size_t count, ZydisDecodedInstruction *decoded,
		      ZydisDecodedOperand *operands)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, count, decoded, operands));
}

bool x86_decode_anew(const uint8_t *bytes, size_t count, struct insn *insn)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	struct x86_operands visible;

	if (!run_zydis(bytes, count, &decoded, operands))
		return false;
	insn_clear(insn);
	visible = (struct x86_operands){ .count = 0 };
	insn->length = decoded.length;
	for (unsigned int i = 0; i < decoded.operand_count; i++) {
		note_registers(&operands[i], insn);
		if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
			note_memory(&decoded, &operands[i], insn);
		/* AVX-512 has a mask operand even where it masks nothing. */
		if (i < decoded.operand_count_visible &&
		    !(operands[i].encoding == ZYDIS_OPERAND_ENCODING_MASK &&
		      operands[i].reg.value == ZYDIS_REGISTER_K0))
			visible.items[visible.count++] = operand_of(&operands[i]);
	}
	if (decoded.meta.category == ZYDIS_CATEGORY_STRINGOP)
		note_string_operation(&decoded, insn);
	if (decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK)
		insn->flags |= INSN_ATOMIC;
	x86_set_kind(&decoded, &visible, insn);
	if (is_canary(insn))
		insn->op = OP_STACK;
	if (is_unlikely(&decoded, insn))
		insn->flags |= INSN_UNLIKELY;
	if (decoded.mnemonic == ZYDIS_MNEMONIC_SAR || decoded.mnemonic == ZYDIS_MNEMONIC_SARX)
		insn->flags |= INSN_FILLS_SIGN;
	x86_memo_add(bytes, &decoded, insn);
	return true;
}

bool x86_decode(const uint8_t *bytes, size_t count, struct insn *insn)
{
	return x86_memo_find(bytes, count, insn) || x86_decode_anew(bytes, count, insn);
}

bool x86_format(const uint8_t *bytes, size_t count, uint64_t address, char *text, size_t text_bytes)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisFormatter formatter;

	if (!run_zydis(bytes, count, &decoded, operands))
		return false;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING,
				  ZYDIS_PADDING_DISABLED);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING,
				  ZYDIS_PADDING_DISABLED);
	return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
							    decoded.operand_count_visible, text,
							    text_bytes, address, NULL));
}
