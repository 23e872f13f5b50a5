/* Running on arm64. */
#if defined(__aarch64__)
#include "arch/host.h"

#include <asm/perf_regs.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/init_mm.h"
#include "settings.h"
#include "util/alloc.h"
#include "util/log.h"

#define MOST_ADDRESS_BITS 52

DEFINE_MISS_CACHE("nop", "dc civac, x0; dsb ish", "ldr x2, [x0, #8]",
		  "dsb ld; subs x1, x1, #1; b.ne 1b; ret");
DEFINE_STALL_LOOP("nop", "ldr x3, [x0, x1]",
		  "mov x1, x3; subs x2, x2, #1; b.ne 1b; mov x0, x3; ret");

const unsigned int address_tag_bits = 8;
const bool stack_has_back_chain = false;

static struct cpu_identity identify_cpu(void)
{
	return (struct cpu_identity){ .vendor = VENDOR_ARM };
}

static uint64_t interrupted_ip(const ucontext_t *context)
{
	return context->uc_mcontext.pc;
}

static const char *openat_path(const ucontext_t *context)
{
	return (const char *)context->uc_mcontext.regs[1];
}

static void set_call_result(ucontext_t *context, long result)
{
	context->uc_mcontext.regs[0] = result;
}

/* The linear map is the lower half of the kernel's addresses, or with 52 bits nearly all. */
static void shape_tables(const struct walk_probe *probe, struct page_tables *layout)
{
	unsigned int bits = probe->address_bits, page_shift = __builtin_ctz(getpagesize());

	layout->levels = howmany(bits - page_shift, page_shift - 3);
	layout->frame_mask = (1ULL << 50) - getpagesize();
	layout->linear_start = -(1ULL << bits);
	layout->linear_bytes = (1ULL << bits) - (1ULL << (MIN(bits, 48) - 1));
}

/* A kernel that is built for 52 bits indexes its top table so, even on a processor with 48. */
static void find_kernel_table(const struct walk_probe *probe, struct page_tables *layout)
{
	const unsigned int bits[] = { probe->address_bits, MOST_ADDRESS_BITS };

	layout->kernel_table = init_mm_table(probe, TABLE_BEFORE_DATA);
	for (size_t i = 0; i < ARRAY_SIZE(bits); i++) {
		layout->kernel_address_bits = bits[i];
		if (probe->leads_to_page(probe, layout, probe->addresses.linear))
			return;
	}
	layout->kernel_table = 0;
	log_warning("cannot find the kernel's own page tables, so its memory has no page sizes.");
}

/* Older kernels use bits 58 and 59. They come first, since there bit 11 is set as well. */
static void find_prot_none(const struct walk_probe *probe, struct page_tables *layout)
{
	static const uint64_t marks[] = { 3ULL << 58, 1ULL << 11 };

	mprotect(probe->page, getpagesize(), PROT_NONE);
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		layout->invalid_but_present = marks[i];
		if (probe->leads_to_page(probe, layout, (uintptr_t)probe->page))
			return;
	}
	layout->invalid_but_present = 0;
}

static void complete_tables(const struct walk_probe *probe, struct page_tables *layout)
{
	find_kernel_table(probe, layout);
	find_prot_none(probe, layout);
}

/* clang-format off */
const struct host_ops host_ops = {
	&arm64_ops, identify_cpu,
	NULL,			/* tlb_entries: no register gives it */
	true,			/* skid_varies */
	interrupted_ip, openat_path, set_call_result,
	PERF_REG_ARM64_X15 + 1,	/* copy_registers */
	NULL,			/* huge_page_shift */
	shape_tables, complete_tables,
};
#endif
