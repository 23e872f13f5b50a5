/* arm64 binaries: the procedure call standard, relocations and the PLT. */
#include <elf.h>
#include <string.h>

#include "arch/arm64/decode.h"

/* x0-x18, the link register, and all vectors but v8-v15 */
#define CALL_CLOBBERED                                                                             \
	((REGISTER_BIT(19) - 1) | REGISTER_BIT(ARM64_LR) |                                         \
	 (VECTOR_REGISTERS & ~(0xff00ULL << REGISTER_VECTOR)))
#define FRAME_REGISTERS (REGISTER_BIT(ARM64_FP) | REGISTER_BIT(ARM64_LR))

enum {
	DWARF_V0 = 64,
	THREAD_HEADER_BYTES = 16,
};

static uint8_t register_from_dwarf(unsigned int number)
{
	if (number - DWARF_V0 < 32)
		return REGISTER_VECTOR + number - DWARF_V0;
	return number <= ARM64_SP ? number : REGISTER_NONE;
}

/* 1 while x30 is in use. */
static int32_t frame_depth_after(const struct insn *insn, int32_t depth)
{
	if (insn->kind == INSN_LOAD && insn->dst.reg == ARM64_FP && insn->dst2.reg == ARM64_LR)
		return 0;
	return insn->written & FRAME_REGISTERS ? 1 : depth;
}

/* The segment follows a header at the thread pointer. */
static int64_t thread_pointer_offset(uint64_t segment_bytes __attribute__((unused)),
				     uint64_t alignment)
{
	return (int64_t) - ((THREAD_HEADER_BYTES + alignment - 1) & -alignment);
}

static bool calls_tls_descriptor(const struct insn *call __attribute__((unused)))
{
	return true;
}

/* adrp x16, page; ldr x17, [x16, offset]; perhaps after bti. */
static bool stub_slot(const uint8_t *code, size_t count, struct stub_place place, uint64_t *slot)
{
	uint32_t words[3];

	if (count < sizeof(words))
		return false;
	memcpy(words, code, sizeof(words));
	size_t at = words[0] == 0xd503245f;
	uint32_t adrp = words[at], load = words[at + 1];

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;
	int64_t pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;

	*slot = ((place.address + 4 * at) & ~0xfffULL) + pages * 4096 + (load >> 10 & 0xfff) * 8ULL;
	return true;
}

/* clang-format off */
const struct arch_ops arm64_ops = {
	ARCH_ARM64, { "aarch64", "arm64" }, SOURCE_SPE,
	4096, 64, 0, true,
	{
		{
			ARM64_SP, ARM64_FP,
			{ 0, 1 },		/* results */
			8,			/* struct_result */
			8, { 0, 1, 2, 3, 4, 5, 6, 7 },
			16, { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
			28,			/* go_task */
			0,			/* entry_cfa_offset */
			CALL_CLOBBERED,
			0x3ffULL << 19,		/* saved_by_stores: x19-x28 */
			FRAME_REGISTERS,
			register_from_dwarf, frame_depth_after,
			thread_pointer_offset, calls_tls_descriptor,
			false,			/* floats_take_places */
			0,			/* tls_block_bias */
			NO_FIXED_REGISTERS,
		},
		ARM64_INSN_BYTES,
		1,	/* boundary_search_bytes */
		arm64_decode, arm64_format,
	},
	EM_AARCH64,
	{
		R_AARCH64_ABS64, R_AARCH64_ABS32, R_AARCH64_ABS32,
		R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT, R_AARCH64_RELATIVE,
		R_AARCH64_TLS_TPREL, R_AARCH64_TLS_DTPMOD, R_AARCH64_TLSDESC,
	},
	PLT_STUB_BYTES,
	0,	/* global_pointer_bias */
	stub_slot,
	{
		true,
		0,	/* link_slot */
		8, { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 },	/* mov x8, #139; svc #0 */
		560, 568, 544,				/* in a ucontext_t, after a siginfo_t */
	},
};
