/* x86-64 binaries: the System V ABI, relocations and the PLT. */
#include <elf.h>
#include <string.h>

#include "arch/x86/decode.h"

#define CALL_CLOBBERED                                                                             \
	(REGISTER_BIT(X86_RAX) | REGISTER_BIT(X86_RDX) | REGISTER_BIT(X86_RCX) |                   \
	 REGISTER_BIT(X86_RSI) | REGISTER_BIT(X86_RDI) | 0xfULL << X86_R8 | VECTOR_REGISTERS)

enum {
	GENERAL_COUNT = 16,
	DWARF_XMM0 = 17,
	DWARF_XMM16 = 67,
	MAX_FRAME_BYTES = 1 << 24,
};

static uint8_t register_from_dwarf(unsigned int number)
{
	if (number - DWARF_XMM0 < 16)
		return REGISTER_VECTOR + number - DWARF_XMM0;
	if (number - DWARF_XMM16 < 16)
		return REGISTER_VECTOR + 16 + number - DWARF_XMM16;
	return number < GENERAL_COUNT ? number : REGISTER_NONE;
}

/* The bytes pushed since the entry. */
static int32_t frame_depth_after(const struct insn *insn, int32_t depth)
{
	int64_t change = insn->b.immediate;

	if (!(insn->written & register_bit(X86_RSP)) || depth == FRAME_DEPTH_UNKNOWN)
		return depth;
	if (insn->kind == INSN_PUSH || insn->kind == INSN_POP)
		change = 8;
	else if (insn->b.kind != OPERAND_IMMEDIATE ||
		 (insn->kind != INSN_ADD && insn->kind != INSN_SUB))
		return FRAME_DEPTH_UNKNOWN;
	change = insn->kind == INSN_POP || insn->kind == INSN_ADD ? depth - change : depth + change;
	return change > -MAX_FRAME_BYTES && change < MAX_FRAME_BYTES ? (int32_t)change
								     : FRAME_DEPTH_UNKNOWN;
}

/* The segment ends at the thread pointer. */
static int64_t thread_pointer_offset(uint64_t segment_bytes, uint64_t alignment)
{
	return (int64_t)((segment_bytes + alignment - 1) & -alignment);
}

static bool calls_tls_descriptor(const struct insn *call)
{
	return call->memory.base == X86_RAX;
}

/* jmp [rip+slot], perhaps after endbr64 and a bnd prefix. */
static bool stub_slot(const uint8_t *code, size_t count, struct stub_place place, uint64_t *slot)
{
	size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
	int32_t distance;

	at += code[at] == 0xf2;
	if (at + 6 > count || code[at] != 0xff || code[at + 1] != 0x25)
		return false;
	memcpy(&distance, code + at + 2, sizeof(distance));
	*slot = place.address + at + 6 + distance;
	return true;
}

/* clang-format off */
const struct arch_ops x86_ops = {
	ARCH_X86_64, { "x86_64" }, SOURCE_PEBS,
	4096, 64, 0, true,
	{
		{
			X86_RSP, X86_RBP,
			{ X86_RAX, X86_RDX },	/* results */
			X86_RDI,		/* struct_result */
			6, { X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9 },
			9, { X86_RAX, X86_RBX, X86_RCX, X86_RDI, X86_RSI, X86_R8, X86_R9, 10, 11 },
			14,			/* go_task */
			8,			/* entry_cfa_offset */
			CALL_CLOBBERED,
			0,			/* saved_by_stores */
			REGISTER_BIT(X86_RSP),	/* frame_registers */
			register_from_dwarf, frame_depth_after,
			thread_pointer_offset, calls_tls_descriptor,
			false,			/* floats_take_places */
			0,			/* tls_block_bias */
			NO_FIXED_REGISTERS,
		},
		1,	/* least_insn_bytes */
		12,	/* boundary_search_bytes */
		x86_decode, x86_format,
	},
	EM_X86_64,
	{
		R_X86_64_64, R_X86_64_32, R_X86_64_32S,
		R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_RELATIVE,
		R_X86_64_TPOFF64, R_X86_64_DTPMOD64, R_X86_64_TLSDESC,
	},
	8,	/* short_stub_bytes */
	0,	/* global_pointer_bias */
	stub_slot,
	{
		false,
		0,	/* link_slot */
		9, { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 },	/* mov rax, 15; syscall */
		160, 168, 120,						/* in a ucontext_t */
	},
};
