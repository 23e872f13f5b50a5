#include "insn/insn.h"

#define BIT(reg) (1ULL << (reg))
#define VECTORS (~0ULL << REGISTER_VECTOR)

enum {
	X86_GENERAL_COUNT = 16,
	X86_DWARF_XMM0 = 17,
	X86_DWARF_XMM16 = 67,
	ARM64_DWARF_V0 = 64,
};

static const struct abi x86_abi = {
	.arch = ARCH_X86_64,
	.sp = X86_RSP,
	.fp = X86_RBP,
	.results = { X86_RAX, X86_RDX },
	.struct_result = X86_RDI,
	.argument_count = 6,
	.arguments = { X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9 },
	.entry_cfa_offset = 8,
	.call_clobbered = BIT(X86_RAX) | BIT(X86_RDX) | BIT(X86_RCX) | BIT(X86_RSI) | BIT(X86_RDI) |
			  BIT(X86_R8) | BIT(X86_R9) | BIT(X86_R10) | BIT(X86_R11) | VECTORS,
};

static const struct abi arm64_abi = {
	.arch = ARCH_ARM64,
	.sp = ARM64_SP,
	.fp = ARM64_FP,
	.results = { 0, 1 },
	.struct_result = 8,
	.argument_count = 8,
	.arguments = { 0, 1, 2, 3, 4, 5, 6, 7 },
	/* x0-x18, the link register, and all vectors but v8-v15 */
	.call_clobbered =
		(BIT(19) - 1) | BIT(ARM64_LR) | (VECTORS & ~(0xff00ULL << REGISTER_VECTOR)),
};

const struct abi *abi_of(enum arch arch)
{
	if (arch == ARCH_X86_64)
		return &x86_abi;
	return arch == ARCH_ARM64 ? &arm64_abi : NULL;
}

uint8_t abi_register_from_dwarf(const struct abi *abi, unsigned int dwarf_number)
{
	if (abi->arch == ARCH_ARM64) {
		if (dwarf_number - ARM64_DWARF_V0 < 32)
			return REGISTER_VECTOR + dwarf_number - ARM64_DWARF_V0;
		return dwarf_number <= ARM64_SP ? dwarf_number : REGISTER_NONE;
	}
	if (dwarf_number - X86_DWARF_XMM0 < 16)
		return REGISTER_VECTOR + dwarf_number - X86_DWARF_XMM0;
	if (dwarf_number - X86_DWARF_XMM16 < 16)
		return REGISTER_VECTOR + 16 + dwarf_number - X86_DWARF_XMM16;
	return dwarf_number < X86_GENERAL_COUNT ? dwarf_number : REGISTER_NONE;
}

#define TEN(p) p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7", p "8", p "9"
#define THIRTY_ONE(p) TEN(p), TEN(p "1"), TEN(p "2"), p "30"

const char *abi_register_name(const struct abi *abi, unsigned int reg)
{
	static const char *const x86[REGISTER_COUNT] = {
		"rax",
		"rdx",
		"rcx",
		"rbx",
		"rsi",
		"rdi",
		"rbp",
		"rsp",
		"r8",
		"r9",
		"r10",
		"r11",
		"r12",
		"r13",
		"r14",
		"r15",
		[REGISTER_VECTOR] = THIRTY_ONE("xmm"),
		"xmm31",
	};
	static const char *const arm64[REGISTER_COUNT] = { THIRTY_ONE("x"), "sp", THIRTY_ONE("v"),
							   "v31" };
	const char *const *names = abi->arch == ARCH_ARM64 ? arm64 : x86;

	return reg < REGISTER_COUNT && names[reg] ? names[reg] : "?";
}
