/* Running on x86-64. */
#if defined(__x86_64__)
#include "arch/host.h"

#include <asm/perf_regs.h>
#include <cpuid.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/x86/tlb.h"
#include "settings.h"

#define NOP ".byte 0x0f, 0x1f, 0x40, 0x00"

enum {
	INTEL_TRANSLATION_LEAF = 0x18,
	INTEL_MOST_SUBLEAVES = 32,
	INTEL_INSTRUCTION_TLB = 2,
};

#define AMD_L2_LEAF 0x80000006
#define AMD_FEATURES_LEAF 0x80000021

DEFINE_MISS_CACHE(NOP, "clflush (%rdi); mfence", "movq 8(%rdi), %rax",
		  "lfence; decq %rsi; jnz 1b; ret");
DEFINE_STALL_LOOP(NOP, "movq (%rdi,%rsi), %rax", "movq %rax, %rsi; decq %rdx; jnz 1b; ret");

const unsigned int address_tag_bits = 0;
const bool stack_has_back_chain = false;

static struct cpu_identity identify_cpu(void)
{
	struct cpu_identity cpu = { .vendor = VENDOR_OTHER };
	unsigned int eax, ebx, ecx, edx;

	__cpuid(0, eax, ebx, ecx, edx);
	if (ebx == signature_INTEL_ebx)
		cpu.vendor = VENDOR_INTEL;
	else if (ebx == signature_AMD_ebx)
		cpu.vendor = VENDOR_AMD;
	__cpuid(1, eax, ebx, ecx, edx);
	cpu.family = (eax >> 8 & 0xf) + (eax >> 20 & 0xff);
	cpu.model = (eax >> 4 & 0xf) | (eax >> 12 & 0xf0);
	cpu.is_virtual = ecx >> 31;
	return cpu;
}

static uint32_t amd_entries(void)
{
	struct amd_tlb_leaves leaves = { 0 };
	unsigned int unused;

	__get_cpuid(1, &leaves.signature, &unused, &unused, &unused);
	__get_cpuid(AMD_L2_LEAF, &unused, &leaves.l2_tlb, &unused, &unused);
	__get_cpuid(AMD_FEATURES_LEAF, &leaves.features, &unused, &unused, &unused);
	return tlb_entries_of_amd(&leaves);
}

/* A level may be several arrays, each with a subleaf. */
static uint32_t intel_entries(void)
{
	unsigned int last = 0, a, b, sets, d, entries = 0;

	for (unsigned int i = 0; i <= last && i < INTEL_MOST_SUBLEAVES; i++) {
		if (!__get_cpuid_count(INTEL_TRANSLATION_LEAF, i, &a, &b, &sets, &d))
			return 0;
		unsigned int type = d & 31, level = d >> 5 & 7, holds_4k = b & 1, ways = b >> 16;

		last = i ? last : a;
		if (type && type != INTEL_INSTRUCTION_TLB && level == 2 && holds_4k)
			entries += ways * sets;
	}
	return entries;
}

static uint32_t tlb_entries(void)
{
	return amd_entries() ?: intel_entries();
}

static uint64_t interrupted_ip(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RIP];
}

static const char *openat_path(const ucontext_t *context)
{
	return (const char *)context->uc_mcontext.gregs[REG_RSI];
}

static void set_call_result(ucontext_t *context, long result)
{
	context->uc_mcontext.gregs[REG_RAX] = result;
}

/* AMD marks encrypted pages, tables among them, by a bit among those of the address. */
static uint64_t encryption_bit(void)
{
	const unsigned int memory_encryption = 0x8000001f, has_sme_or_sev = 3;
	unsigned int features, position, unused;

	if (!__get_cpuid(memory_encryption, &features, &position, &unused, &unused) ||
	    !(features & has_sme_or_sev) || position % 64 < 32)
		return 0;
	return 1ULL << position % 64;
}

static void shape_tables(const struct walk_probe *probe, struct page_tables *layout)
{
	layout->levels = howmany(probe->address_bits - 12, 9);
	layout->frame_mask = ((1ULL << 52) - getpagesize()) & ~encryption_bit();
	layout->linear_start = layout->linear_offset;
	layout->linear_bytes = 1ULL << MIN(probe->address_bits - 1, 52);
}

/* clang-format off */
const struct host_ops host_ops = {
	&x86_ops, identify_cpu, tlb_entries,
	false,			/* skid_varies */
	interrupted_ip, openat_path, set_call_result,
	PERF_REG_X86_BP + 1,	/* copy_registers */
	NULL,			/* huge_page_shift */
	shape_tables,
	NULL,			/* complete_tables: a task's tables map the kernel too */
};
#endif
