/*
 * Finds how to walk page tables, without kernel symbols: we put a secret in a page of our own, and
 * try layouts until the walk of that page's address leads to the secret.
 */
#include "collect/sampler.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "collect/machine.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

/* The kernel's map of all memory starts at a multiple of this. */
#define LINEAR_MAP_STEP (512ULL << 20)
/* Our page directory lies at most this far into it. */
#define PHYSICAL_SPAN (64ULL << 40)
/* arm64's kernel keeps its top table in its image, at most this far below its variables. */
#define KERNEL_IMAGE_SPAN (64ULL << 20)

enum {
	ARM64_FRAME_BITS = 50, /* attributes follow */
	ARM64_MOST_ADDRESS_BITS = 52,
};

struct probe {
	struct sampler *sampler;
	volatile uint64_t *page;
	uint64_t secret, physical_address;
};

static bool leads_to_secret(struct probe *probe, const struct page_tables *layout, uint64_t address)
{
	struct sample sample = { .address = address };
	uint64_t found = 0;

	probe->sampler->bpf->bss->page_tables = *layout;
	sampler_look_up_page(probe->sampler, 0, &sample);
	if (!sample.key.page_shift ||
	    sampler_read_kernel(probe->sampler, sample.physical_address + layout->linear_offset,
				&found, sizeof(found)) ||
	    found != probe->secret)
		return false;
	probe->physical_address = sample.physical_address;
	return true;
}

static bool try_linear_offset(struct probe *probe, struct page_tables *layout)
{
	/* Memory encryption takes a high bit of each entry, and which one depends on the processor.
	 */
	static const unsigned int address_bits[] = { 52, 47, 43 };
	static const unsigned int levels[] = { 4, 5, 3, 2 };
	uint64_t page_mask = -(uint64_t)getpagesize();

	for (size_t i = 0; i < ARRAY_SIZE(address_bits); i++) {
		unsigned int bits =
			machine_arch() == ARCH_ARM64 ? ARM64_FRAME_BITS : address_bits[i];

		layout->frame_mask = ((1ULL << bits) - 1) & page_mask;
		for (size_t j = 0; j < ARRAY_SIZE(levels); j++) {
			layout->levels = levels[j];
			if (leads_to_secret(probe, layout, (uintptr_t)probe->page))
				return true;
		}
	}
	return false;
}

/* Memory may start at any physical address on arm64, but a table lies near the ones below it. */
static uint64_t physical_address_near(struct sampler *sampler, uint64_t table)
{
	uint64_t entry = 0;

	for (int at = 0; machine_arch() == ARCH_ARM64 && !entry && at < getpagesize();
	     at += sizeof(entry))
		sampler_read_kernel(sampler, table + at, &entry, sizeof(entry));
	return entry & ((1ULL << ARM64_FRAME_BITS) - 1);
}

static bool find_layout(struct probe *probe, struct page_tables *layout)
{
	uint64_t pgd = probe->sampler->bpf->bss->loader.pgd;
	uint64_t guess = (pgd - physical_address_near(probe->sampler, pgd)) & -LINEAR_MAP_STEP;

	for (uint64_t distance = 0; distance < PHYSICAL_SPAN; distance += LINEAR_MAP_STEP) {
		layout->linear_offset = guess - distance;
		if (try_linear_offset(probe, layout))
			return true;
		layout->linear_offset = guess + LINEAR_MAP_STEP + distance;
		if (machine_arch() == ARCH_ARM64 && try_linear_offset(probe, layout))
			return true;
	}
	return false;
}

/* The table that maps the secret's place in the kernel's map of all memory. */
static void find_arm64_kernel_table(struct probe *probe, struct page_tables *layout)
{
	uint64_t address = probe->physical_address + layout->linear_offset;
	uint64_t top = probe->sampler->bpf->bss->loader.kernel_variable & -(uint64_t)getpagesize();
	/* That map is the lower half of the kernel's addresses, or with 52 bits nearly all. */
	const unsigned int address_bits[] = { 64 - __builtin_clzll(~address),
					      ARM64_MOST_ADDRESS_BITS };

	for (uint64_t below = 0; below < KERNEL_IMAGE_SPAN; below += getpagesize()) {
		layout->kernel_table = top - below;
		for (size_t i = 0; i < ARRAY_SIZE(address_bits); i++) {
			layout->kernel_address_bits = address_bits[i];
			if (leads_to_secret(probe, layout, address))
				return;
		}
	}
	layout->kernel_table = 0;
	log_warning("cannot find the kernel's own page tables, so its memory has no page sizes.");
}

/* Older kernels use bits 58 and 59. They come first, since there bit 11 is set as well. */
static void find_arm64_prot_none(struct probe *probe, struct page_tables *layout)
{
	static const uint64_t marks[] = { 3ULL << 58, 1ULL << 11 };

	mprotect((void *)probe->page, getpagesize(), PROT_NONE);
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		layout->invalid_but_present = marks[i];
		if (leads_to_secret(probe, layout, (uintptr_t)probe->page))
			return;
	}
	layout->invalid_but_present = 0;
}

/* Plus 1; 0 if there are several. */
static uint32_t only_node(void)
{
	struct cpu_set nodes;

	if (cpu_set_read(&nodes, "/sys/devices/system/node/online"))
		return 1;
	return cpu_set_count(&nodes) == 1 && cpu_set_has(&nodes, 0);
}

static void find_page_tables(struct probe *probe)
{
	const struct loader_facts *loader = &probe->sampler->bpf->bss->loader;
	struct page_tables layout = { 0 };

	if (!find_layout(probe, &layout)) {
		log_warning(
			"cannot read this kernel's page tables, so only the page sizes that it reports itself are known.");
		layout = (struct page_tables){ 0 };
	} else if (loader->memfd_page && !(loader->memfd_page & 3)) {
		/* The low bits would mark a tree node, as for a file of several pages. */
		layout.vmemmap = loader->memfd_page - probe->physical_address / getpagesize() *
							      loader->page_struct_bytes;
	}
	if (layout.levels && machine_arch() == ARCH_ARM64) {
		find_arm64_kernel_table(probe, &layout);
		find_arm64_prot_none(probe, &layout);
	}
	layout.only_node = only_node();
	probe->sampler->bpf->bss->page_tables = layout;
}

int sampler_calibrate(struct sampler *sampler)
{
	scoped_fd fd = memfd_create("pgbpf-probe", MFD_CLOEXEC);
	struct probe probe = { .sampler = sampler, .page = MAP_FAILED };

	if (fd >= 0 && !ftruncate(fd, getpagesize()))
		probe.page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (probe.page == MAP_FAILED)
		return fail(
			-errno,
			"cannot map a page of shared memory: %s. Raise `ulimit -f` and `ulimit -n`.",
			strerror(errno));
	*probe.page = probe.secret = now_ns() * 0x9e3779b97f4a7c15ULL | 1;
	int error = sampler_run(sampler->bpf->progs.describe_loader, fd, 0);

	if (!error)
		find_page_tables(&probe);
	munmap((void *)probe.page, getpagesize());
	return error ? fail(error,
			    "cannot run a BPF program by hand: %s. That needs Linux 5.10 or later.",
			    strerror(-error))
		     : 0;
}
