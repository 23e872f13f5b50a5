/*
 * Works out how to walk page tables, without kernel symbols. It never tries an address to see what
 * is there: in a confidential VM, a read of a page that is not yet accepted ends the machine.
 */
#include "collect/sampler.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "collect/linear_map.h"
#include "collect/machine.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	ATTEMPTS = 3, /* the kernel may move our page in the middle of one */
};

static bool leads_to_page(const struct walk_probe *probe, const struct page_tables *layout,
			  uint64_t address)
{
	struct sampler *sampler = probe->context;
	struct sample sample = { .address = address };

	sampler->bpf->bss->page_tables = *layout;
	sampler_look_up_page(sampler, 0, &sample);
	return sample.key.page_shift && sample.physical_address == probe->addresses.physical;
}

/* `fd` is the memfd of the probe's page, here and below. */
static int describe_loader(struct sampler *sampler, int fd)
{
	return sampler_run(sampler->bpf->progs.describe_loader, fd,
			   bpf_map__fd(sampler->bpf->maps.grace_token));
}

static int derive_layout(struct walk_probe *probe, int fd, struct page_tables *layout)
{
	const struct loader_facts *loader = probe->loader;
	unsigned int page_shift = __builtin_ctz(getpagesize());
	/* The walk ends this, and so shows that the struct page was that frame's all along. */
	int error = linear_map_locate(fd, probe->page, &probe->addresses)
			    ?: describe_loader(probe->context, fd);

	if (error)
		return error;
	*layout = (struct page_tables){
		.linear_offset = probe->addresses.linear - probe->addresses.physical,
	};
	probe->address_bits = 64 - __builtin_clzll((loader->task_size - 1) | 1);
	host_ops.shape_tables(probe, layout);
	if (!leads_to_page(probe, layout, (uintptr_t)probe->page))
		return -ENODATA;
	/* The low bits would mark a tree node, as for a file of several pages. */
	if (loader->memfd_page && !(loader->memfd_page & 3))
		layout->vmemmap = loader->memfd_page - (probe->addresses.physical >> page_shift) *
							       loader->page_struct_bytes;
	return 0;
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

static struct page_tables find_page_tables(struct walk_probe *probe, int fd)
{
	struct page_tables layout;
	int error = -ENODATA;

	for (int attempt = 0; error == -ENODATA && attempt < ATTEMPTS; attempt++)
		error = derive_layout(probe, fd, &layout);
	if (error) {
		explain_no_walk(error);
		layout = (struct page_tables){ 0 };
	} else if (host_ops.complete_tables) {
		host_ops.complete_tables(probe, &layout);
	}
	layout.only_node = only_node();
	return layout;
}

int sampler_set_up_walk(struct sampler *sampler)
{
	scoped_fd fd = memfd_create("pgbpf-probe", MFD_CLOEXEC);
	struct walk_probe probe = { .page = MAP_FAILED,
				    .loader = &sampler->bpf->bss->loader,
				    .is_hashed = machine_is_hashed(),
				    .leads_to_page = leads_to_page,
				    .read_kernel = sampler_read_kernel,
				    .context = sampler };

	if (fd >= 0 && !ftruncate(fd, getpagesize()))
		probe.page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (probe.page == MAP_FAILED)
		return fail(
			-errno,
			"cannot map a page of shared memory: %s. Raise `ulimit -f` and `ulimit -n`.",
			strerror(errno));
	*probe.page = 1; /* a hole would be read from no page */
	int error = describe_loader(sampler, fd);

	if (!error)
		sampler->bpf->bss->page_tables = find_page_tables(&probe, fd);
	munmap(probe.page, getpagesize());
	return error ? fail(error,
			    "cannot run a BPF program by hand: %s. That needs Linux 5.10 or later.",
			    strerror(-error))
		     : 0;
}
