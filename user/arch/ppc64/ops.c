/* Little-endian 64-bit POWER binaries: the ELFv2 ABI, relocations and the stubs of calls. */
#include <elf.h>

#include "arch/ppc64/decode.h"

/* r0, r3-r12, and all the others but f14-f28 */
#define CALL_CLOBBERED (0x1ff9 | (VECTOR_REGISTERS & ~(0x7fffULL << (REGISTER_VECTOR + 14))))

enum {
	/* Pointers lie inside their blocks, so that signed 16-bit offsets reach further. */
	THREAD_POINTER_BIAS = 0x7000,
	BLOCK_BIAS = 0x8000,
	TARGET_REGISTER = 12,
};

static uint8_t register_from_dwarf(unsigned int number)
{
	return number < PPC64_OTHER_VECTORS ? number : REGISTER_NONE;
}

/* One store makes a frame and chains it, and one sum or load takes it away. */
static int32_t frame_depth_after(const struct insn *insn, int32_t depth)
{
	bool pops = insn->kind == INSN_LOAD || (insn->kind == INSN_ADD && insn->b.immediate >= 0);

	if (depth < 0)
		return depth;
	depth &= DEPTH_HAS_FRAME | DEPTH_LINK_IS_SAVED;
	if (insn->written & REGISTER_BIT(PPC64_LR))
		return insn->kind == INSN_MOVE ? depth & ~DEPTH_LINK_IS_SAVED
					       : depth | DEPTH_LINK_IS_SAVED;
	if (!(insn->written & REGISTER_BIT(PPC64_SP)))
		return depth;
	if (pops)
		return depth & DEPTH_HAS_FRAME ? depth & ~DEPTH_HAS_FRAME : -1;
	return insn->kind == INSN_STORE ? depth | DEPTH_HAS_FRAME : depth;
}

static int64_t thread_pointer_offset(uint64_t segment_bytes __attribute__((unused)),
				     uint64_t alignment __attribute__((unused)))
{
	return THREAD_POINTER_BIAS;
}

static bool calls_tls_descriptor(const struct insn *call __attribute__((unused)))
{
	return false;
}

/* Perhaps std r2, 24(r1); addis r12, r2, high; ld r12, low(r12), or one load; mtctr r12; bctr. */
static bool stub_slot(const uint8_t *code, size_t count, struct stub_place place, uint64_t *slot)
{
	uint64_t upper = 0;
	struct insn insn;

	*slot = 0;
	for (size_t at = 0; at < count; at += insn.length) {
		insn_decode(&ppc64_ops.isa, code + at, count - at, place.address + at, &insn);
		uint8_t base = insn.memory.base;

		if (insn.kind == INSN_ADD && insn.a.reg == PPC64_TOC)
			upper = place.global_pointer + insn.b.immediate;
		else if (insn.kind == INSN_LOAD && insn.dst.reg == TARGET_REGISTER && !*slot)
			*slot = insn.memory.displacement +
				(base == PPC64_TOC ? place.global_pointer : upper);
		else if (insn.op != OP_STACK && insn.kind != INSN_NOP && insn.dst.reg != PPC64_CTR)
			return *slot && insn.kind == INSN_JUMP && !insn.target;
	}
	return false;
}

/* clang-format off */
const struct arch_ops ppc64_ops = {
	ARCH_PPC64LE, { "ppc64le" }, SOURCE_MARKED,
	65536, 128, 16 << 20, false,
	{
		{
			PPC64_SP, PPC64_FP,
			{ 3, 4 },		/* results */
			3,			/* struct_result */
			8, { 3, 4, 5, 6, 7, 8, 9, 10 },
			12, { 3, 4, 5, 6, 7, 8, 9, 10, 14, 15, 16, 17 },
			30,			/* go_task */
			0,			/* entry_cfa_offset */
			CALL_CLOBBERED,
			0x3ffffULL << 14,	/* saved_by_stores: r14-r31 */
			REGISTER_BIT(PPC64_SP) | REGISTER_BIT(PPC64_LR),
			register_from_dwarf, frame_depth_after,
			thread_pointer_offset, calls_tls_descriptor,
			true,			/* floats_take_places */
			BLOCK_BIAS,		/* tls_block_bias */
			{ PPC64_TOC, TARGET_REGISTER, 2 * PPC64_WORD_BYTES, PPC64_THREAD, "paca_struct" },
		},
		PPC64_WORD_BYTES,
		PPC64_WORD_BYTES + 1,	/* boundary_search_bytes: the first word may follow a prefix */
		ppc64_decode, ppc64_format,
	},
	EM_PPC64,
	{
		R_PPC64_ADDR64, R_PPC64_ADDR32, R_PPC64_ADDR32,
		R_PPC64_GLOB_DAT, R_PPC64_JMP_SLOT, R_PPC64_RELATIVE,
		R_PPC64_TPREL64, R_PPC64_DTPMOD64, R_PPC64_DTPMOD64,
	},
	0,		/* short_stub_bytes */
	BLOCK_BIAS,	/* global_pointer_bias */
	stub_slot,
	{
		false,
		PPC64_LINK_SLOT,
		/* addi r1, r1, 128; li r0, 172; sc */
		12, { 0x80, 0, 0x21, 0x38, 0xac, 0, 0, 0x38, 0x02, 0, 0, 0x44 },
		368, 616, 640,	/* in a ucontext_t, 128 bytes up; the third is the word before LR */
	},
};
