/* Running on arm64. */
#if defined(__aarch64__)
#include "arch/host.h"

#include <asm/perf_regs.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "settings.h"
#include "util/alloc.h"
#include "util/log.h"
#include "util/scope.h"

#define MOST_KERNEL_DATA_BYTES (16ULL << 20)
#define MOST_KERNEL_IMAGE_BYTES (1ULL << 30)
#define MOST_ADDRESS_BITS 52

DEFINE_MISS_CACHE("nop", "dc civac, x0; dsb ish", "ldr x2, [x0, #8]",
		  "dsb ld; subs x1, x1, #1; b.ne 1b; ret");
DEFINE_STALL_LOOP("nop", "ldr x3, [x0, x1]",
		  "mov x1, x3; subs x2, x2, #1; b.ne 1b; mov x0, x3; ret");

const unsigned int address_tag_bits = 8;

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

/* init_mm alone describes the kernel's image, and has a table between the code and the data. */
static uint64_t table_if_init_mm(const struct loader_facts *loader, const uint64_t *words)
{
	uint64_t start_code = words[loader->mm_words.start_code];
	uint64_t end_code = words[loader->mm_words.end_code];
	uint64_t end_data = words[loader->mm_words.end_data], table = words[loader->mm_words.pgd];
	bool is_in_order = start_code < end_code && end_code <= table &&
			   table < loader->kernel_data[0] && loader->kernel_data[1] < end_data;

	return is_in_order && end_data - start_code < MOST_KERNEL_IMAGE_BYTES &&
			       (start_code | end_code | table) % getpagesize() == 0
		       ? table
		       : 0;
}

/*
 * No pointer leads to init_mm, but it is linked between two variables that pointers do lead to. So
 * only the kernel's own data is read. 0 unless exactly one record there can be it.
 */
static uint64_t init_mm_table(const struct walk_probe *probe)
{
	const struct loader_facts *loader = probe->loader;
	uint64_t bytes = loader->kernel_data[1] - loader->kernel_data[0], found = 0;

	if (bytes > MOST_KERNEL_DATA_BYTES)
		return 0;
	scoped_free uint64_t *words = mem_alloc(bytes, 1);

	if (probe->read_kernel(probe->context, loader->kernel_data[0], words, bytes))
		return 0;
	for (size_t at = 0; at + loader->mm_words.count <= bytes / sizeof(*words); at++) {
		uint64_t table = table_if_init_mm(loader, words + at);

		if (table && found)
			return 0;
		found = table ?: found;
	}
	return found;
}

/* A kernel that is built for 52 bits indexes its top table so, even on a processor with 48. */
static void find_kernel_table(const struct walk_probe *probe, struct page_tables *layout)
{
	const unsigned int bits[] = { probe->address_bits, MOST_ADDRESS_BITS };

	layout->kernel_table = init_mm_table(probe);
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
	shape_tables, complete_tables,
};
#endif
