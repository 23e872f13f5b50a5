/* "rax", "x3", "xmm1"; "?" for no register. The text lasts until the next call. */
#pragma once

#include <stdio.h>

#include "arch/arch.h"
#include "util/alloc.h"

static inline const char *register_name(const struct abi *abi, unsigned int reg)
{
	static const char *const x86[] = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp" };
	static char name[16];
	bool is_x86 = abi == &x86_ops.isa.abi;

	if (reg >= REGISTER_COUNT)
		return "?";
	if (abi == &ppc64_ops.isa.abi && reg >= REGISTER_COUNT - 2)
		return reg == REGISTER_COUNT - 1 ? "lr" : "ctr";
	if (reg >= REGISTER_VECTOR)
		snprintf(name, sizeof(name), "%s%u", is_x86 ? "xmm" : "v", reg - REGISTER_VECTOR);
	else if (is_x86 && reg < ARRAY_SIZE(x86))
		return x86[reg];
	else if (reg == abi->sp)
		return "sp";
	else
		snprintf(name, sizeof(name), "%s%u", abi == &arm64_ops.isa.abi ? "x" : "r", reg);
	return name;
}
