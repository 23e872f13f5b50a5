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

DEFINE_MISS_CACHE(NOP, "clflush (%rdi); mfence", "movq 8(%rdi), %rax",
		  "lfence; decq %rsi; jnz 1b; ret");
DEFINE_STALL_LOOP(NOP, "movq (%rdi,%rsi), %rax", "movq %rax, %rsi; decq %rdx; jnz 1b; ret");

const unsigned int address_tag_bits = 0;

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
	&x86_ops, identify_cpu, x86_tlb_entries,
	false,			/* skid_varies */
	interrupted_ip, openat_path, set_call_result,
	PERF_REG_X86_BP + 1,	/* copy_registers */
	shape_tables,
	NULL,			/* complete_tables: a task's tables map the kernel too */
};
#endif
