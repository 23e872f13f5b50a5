/*
 * Finds how to walk page tables, without kernel symbols: we put a secret in a page of our own, and
 * try layouts until the walk of that page's address leads to the secret.
 */
#include "collect/sampler.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

/* The kernel's map of all memory starts at a multiple of this. */
#define LINEAR_MAP_STEP (512ULL << 20)
/* Our page directory lies at most this far into it. */
#define PHYSICAL_SPAN (64ULL << 40)

struct probe {
	struct sampler *sampler;
	volatile uint64_t *page;
	uint64_t physical_address;
};

static bool leads_to_secret(struct probe *probe, const struct page_tables *layout)
{
	struct sample sample = { .address = (uintptr_t)probe->page };
	uint64_t found = 0;

	probe->sampler->bpf->bss->page_tables = *layout;
	sampler_look_up_page(probe->sampler, 0, &sample);
	probe->physical_address = sample.physical_address;
	return sample.key.page_shift &&
	       !sampler_read_kernel(probe->sampler, sample.physical_address + layout->linear_offset,
				    &found, sizeof(found)) &&
	       found == *probe->page;
}

static bool try_linear_offset(struct probe *probe, struct page_tables *layout)
{
	/* Memory encryption takes a high bit of each entry, and which one depends on the processor.
	 */
	static const unsigned int address_bits[] = { 52, 47, 43 };
	static const unsigned int levels[] = { 4, 5, 3, 2 };
	uint64_t page_mask = -(uint64_t)getpagesize();

	for (size_t i = 0; i < ARRAY_SIZE(address_bits); i++) {
		layout->frame_mask = ((1ULL << address_bits[i]) - 1) & page_mask;
		for (size_t j = 0; j < ARRAY_SIZE(levels); j++) {
			layout->levels = levels[j];
			if (leads_to_secret(probe, layout))
				return true;
		}
	}
	return false;
}

static bool find_layout(struct probe *probe, struct page_tables *layout)
{
	uint64_t highest = probe->sampler->bpf->bss->loader.pgd & -LINEAR_MAP_STEP;

	for (uint64_t below = 0; below < PHYSICAL_SPAN; below += LINEAR_MAP_STEP) {
		layout->linear_offset = highest - below;
		if (try_linear_offset(probe, layout))
			return true;
	}
	return false;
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
	*probe.page = now_ns() * 0x9e3779b97f4a7c15ULL | 1;
	int error = sampler_run(sampler->bpf->progs.describe_loader, fd, 0);

	if (!error)
		find_page_tables(&probe);
	munmap((void *)probe.page, getpagesize());
	return error ? fail(error,
			    "cannot run a BPF program by hand: %s. That needs Linux 5.10 or later.",
			    strerror(-error))
		     : 0;
}
