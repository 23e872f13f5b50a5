/* Running on little-endian 64-bit POWER. */
#if defined(__powerpc64__)
#include "arch/host.h"

#include <asm/perf_regs.h>
#include <asm/ptrace.h>
#include <unistd.h>

#include "arch/init_mm.h"
#include "settings.h"
#include "util/log.h"

#define LINEAR_MAP_START 0xc000000000000000ULL

enum {
	LEVELS = 4,
	TRAP_MASK = 0xfff0,
	TRAP_SCV = 0x3000,
	CR0_SUMMARY_OVERFLOW = 1 << 28,
};

DEFINE_MISS_CACHE("nop", "dcbf 0, 3; sync", "ld 5, 8(3)", "sync; addic. 4, 4, -1; bne 1b; blr");
DEFINE_STALL_LOOP("nop", "ldx 6, 3, 4", "mr 4, 6; addic. 5, 5, -1; bne 1b; mr 3, 6; blr");

const unsigned int address_tag_bits = 0;
const bool stack_has_back_chain = true;

static struct cpu_identity identify_cpu(void)
{
	return (struct cpu_identity){ .vendor = VENDOR_IBM };
}

static uint64_t interrupted_ip(const ucontext_t *context)
{
	return context->uc_mcontext.gp_regs[PT_NIP];
}

static const char *openat_path(const ucontext_t *context)
{
	return (const char *)context->uc_mcontext.gp_regs[PT_R4];
}

/* scv gives a negative error number. sc gives a positive one, and sets a flag. */
static void set_call_result(ucontext_t *context, long result)
{
	unsigned long *registers = context->uc_mcontext.gp_regs;

	registers[PT_R3] = result;
	if ((registers[PT_TRAP] & TRAP_MASK) == TRAP_SCV)
		return;
	registers[PT_CCR] &= ~(unsigned long)CR0_SUMMARY_OVERFLOW;
	if (result < 0) {
		registers[PT_R3] = -result;
		registers[PT_CCR] |= CR0_SUMMARY_OVERFLOW;
	}
}

static unsigned int huge_page_shift(bool is_hashed)
{
	return is_hashed ? 24 : 21;
}

/* Linux keeps a tree under the hash MMU too, from which it fills the hash table. */
static void shape_tables(const struct walk_probe *probe, struct page_tables *layout)
{
	static const uint8_t shifts[2][2][LEVELS + 1] = {
		{ { 12, 21, 30, 39, 52 }, { 16, 21, 30, 39, 52 } },
		{ { 12, 21, 28, 37, 46 }, { 16, 24, 34, 44, 52 } },
	};
	const uint8_t *chosen = shifts[probe->is_hashed][getpagesize() > 4096];

	layout->levels = LEVELS;
	for (int level = 0; level <= LEVELS; level++)
		layout->level_shifts |= (uint64_t)chosen[level] << 8 * level;
	layout->frame_mask = (1ULL << 53) - getpagesize();
	layout->linear_start = LINEAR_MAP_START;
	/* The kernel's other mappings start here. With a smaller tree, they start lower. */
	layout->linear_bytes = chosen[LEVELS] == 52 ? 1ULL << 51 : 0x3d0000000000;
	layout->linear_map_is_hashed = probe->is_hashed;
}

/* Under the hash MMU no page that we know is in that table, so there is nothing to try it on. */
static void complete_tables(const struct walk_probe *probe, struct page_tables *layout)
{
	layout->kernel_table = init_mm_table(probe, TABLE_AFTER_DATA);
	if (layout->kernel_table &&
	    (probe->is_hashed || probe->leads_to_page(probe, layout, probe->addresses.linear)))
		return;
	layout->kernel_table = 0;
	log_warning("cannot find the kernel's own page tables, so its memory has no page sizes.");
}

/* clang-format off */
const struct host_ops host_ops = {
	&ppc64_ops, identify_cpu,
	NULL,				/* tlb_entries: no register gives it */
	true,				/* skid_varies */
	interrupted_ip, openat_path, set_call_result,
	PERF_REG_POWERPC_R12 + 1,	/* copy_registers */
	huge_page_shift, shape_tables, complete_tables,
};
#endif
