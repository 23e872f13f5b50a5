/*
 * Works out how to walk page tables, without kernel symbols. It never tries an address to see what
 * is there: in a confidential VM, a read of a page that is not yet accepted ends the machine.
 */
#include "collect/sampler.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "collect/linear_map.h"
#include "collect/machine.h"
#include "util/log.h"
#include "util/scope.h"

#define MOST_KERNEL_DATA_BYTES (16ULL << 20)
#define MOST_KERNEL_IMAGE_BYTES (1ULL << 30)

enum {
	ATTEMPTS = 3, /* the kernel may move our page in the middle of one */
	ARM64_MOST_ADDRESS_BITS = 52,
};

struct probe {
	struct sampler *sampler;
	int fd; /* a memfd of one page */
	char *page;
	struct page_addresses addresses;
};

static bool leads_to_our_page(struct probe *probe, const struct page_tables *layout,
			      uint64_t address)
{
	struct sample sample = { .address = address };

	probe->sampler->bpf->bss->page_tables = *layout;
	sampler_look_up_page(probe->sampler, 0, &sample);
	return sample.key.page_shift && sample.physical_address == probe->addresses.physical;
}

/* Of a user address, as the tables allow on this processor. */
static unsigned int address_bits(const struct loader_facts *loader)
{
	return 64 - __builtin_clzll((loader->task_size - 1) | 1);
}

#if defined(__x86_64__)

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

static void bound_memory(struct page_tables *layout, unsigned int bits)
{
	layout->frame_mask = ((1ULL << 52) - getpagesize()) & ~encryption_bit();
	layout->linear_start = layout->linear_offset;
	layout->linear_bytes = 1ULL << MIN(bits - 1, 52);
}

#else

/* The linear map is the lower half of the kernel's addresses, or with 52 bits nearly all. */
static void bound_memory(struct page_tables *layout, unsigned int bits)
{
	layout->frame_mask = (1ULL << 50) - getpagesize();
	layout->linear_start = -(1ULL << bits);
	layout->linear_bytes = (1ULL << bits) - (1ULL << (MIN(bits, 48) - 1));
}

#endif

static int describe_loader(struct probe *probe)
{
	return sampler_run(probe->sampler->bpf->progs.describe_loader, probe->fd,
			   bpf_map__fd(probe->sampler->bpf->maps.grace_token));
}

static int derive_layout(struct probe *probe, struct page_tables *layout)
{
	const struct loader_facts *loader = &probe->sampler->bpf->bss->loader;
	unsigned int bits = address_bits(loader), page_shift = __builtin_ctz(getpagesize());
	/* The walk ends this, and so shows that the struct page was that frame's all along. */
	int error = linear_map_locate(probe->fd, probe->page, &probe->addresses)
			    ?: describe_loader(probe);

	if (error)
		return error;
	*layout = (struct page_tables){
		.linear_offset = probe->addresses.linear - probe->addresses.physical,
		.levels = howmany(bits - page_shift, page_shift - 3),
	};
	bound_memory(layout, bits);
	if (!leads_to_our_page(probe, layout, (uintptr_t)probe->page))
		return -ENODATA;
	/* The low bits would mark a tree node, as for a file of several pages. */
	if (loader->memfd_page && !(loader->memfd_page & 3))
		layout->vmemmap = loader->memfd_page - (probe->addresses.physical >> page_shift) *
							       loader->page_struct_bytes;
	return 0;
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
static uint64_t init_mm_table(struct sampler *sampler)
{
	const struct loader_facts *loader = &sampler->bpf->bss->loader;
	uint64_t bytes = loader->kernel_data[1] - loader->kernel_data[0], found = 0;

	if (bytes > MOST_KERNEL_DATA_BYTES)
		return 0;
	scoped_free uint64_t *words = mem_alloc(bytes, 1);

	if (sampler_read_kernel(sampler, loader->kernel_data[0], words, bytes))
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
static void find_arm64_kernel_table(struct probe *probe, struct page_tables *layout)
{
	const unsigned int bits[] = { address_bits(&probe->sampler->bpf->bss->loader),
				      ARM64_MOST_ADDRESS_BITS };

	layout->kernel_table = init_mm_table(probe->sampler);
	for (size_t i = 0; i < ARRAY_SIZE(bits); i++) {
		layout->kernel_address_bits = bits[i];
		if (leads_to_our_page(probe, layout, probe->addresses.linear))
			return;
	}
	layout->kernel_table = 0;
	log_warning("cannot find the kernel's own page tables, so its memory has no page sizes.");
}

/* Older kernels use bits 58 and 59. They come first, since there bit 11 is set as well. */
static void find_arm64_prot_none(struct probe *probe, struct page_tables *layout)
{
	static const uint64_t marks[] = { 3ULL << 58, 1ULL << 11 };

	mprotect(probe->page, getpagesize(), PROT_NONE);
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		layout->invalid_but_present = marks[i];
		if (leads_to_our_page(probe, layout, (uintptr_t)probe->page))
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

static void explain_no_walk(int error)
{
	/* Whoever may not sample their own faults may not sample at all, and will hear why. */
	log_write(
		error == -EACCES || error == -EPERM ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
		"cannot read this kernel's page tables (%s), so only the page sizes that it reports itself are known.",
		error == -ENODATA ? "their layout is unknown" : strerror(-error));
}

static void find_page_tables(struct probe *probe)
{
	struct page_tables layout;
	int error = -ENODATA;

	for (int attempt = 0; error == -ENODATA && attempt < ATTEMPTS; attempt++)
		error = derive_layout(probe, &layout);
	if (error) {
		explain_no_walk(error);
		layout = (struct page_tables){ 0 };
	} else if (machine_arch() == ARCH_ARM64) {
		find_arm64_kernel_table(probe, &layout);
		find_arm64_prot_none(probe, &layout);
	}
	layout.only_node = only_node();
	probe->sampler->bpf->bss->page_tables = layout;
}

int sampler_set_up_walk(struct sampler *sampler)
{
	scoped_fd fd = memfd_create("pgbpf-probe", MFD_CLOEXEC);
	struct probe probe = { .sampler = sampler, .fd = fd, .page = MAP_FAILED };

	if (fd >= 0 && !ftruncate(fd, getpagesize()))
		probe.page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (probe.page == MAP_FAILED)
		return fail(
			-errno,
			"cannot map a page of shared memory: %s. Raise `ulimit -f` and `ulimit -n`.",
			strerror(errno));
	*probe.page = 1; /* a hole would be read from no page */
	int error = describe_loader(&probe);

	if (!error)
		find_page_tables(&probe);
	munmap(probe.page, getpagesize());
	return error ? fail(error,
			    "cannot run a BPF program by hand: %s. That needs Linux 5.10 or later.",
			    strerror(-error))
		     : 0;
}
