/*
 * Reads at addresses that a sample's registers only suggest. To read a device's register again may
 * change the device, and the kernel's own memory may end a confidential VM, so neither is read.
 */
#pragma once

#include "maps.h"
#include "page_walk.h"

static __always_inline bool can_reread(__u64 ip)
{
	return !in_kernel(ip) && page_tables.levels && page_tables.vmemmap;
}

/* A frame in a hole of memory has no struct page, or a reserved one. A driver's is not in use. */
static __always_inline bool frame_is_ram(__u64 physical_address)
{
	struct {
		__u64 flags, compound_head;
	} page;
	__u64 frame = physical_address >> options.page_shift;

	if (!frame || !page_tables.vmemmap || !could_be_memory(physical_address) ||
	    read_kernel_memory(&page, sizeof(page),
			       page_tables.vmemmap + frame * loader.page_struct_bytes))
		return false;
	__u64 in_use =
		page.compound_head | page.flags >> bpf_core_enum_value(enum pageflags, PG_uptodate);

	return in_use & ~(page.flags >> bpf_core_enum_value(enum pageflags, PG_reserved)) & 1;
}

static __always_inline bool is_in_ram(__u64 pgd, __u64 address)
{
	__u64 physical_address = 0;

	return walk_page_tables(pgd, address, &physical_address) && frame_is_ram(physical_address);
}

/* Up to 8 bytes, into the workspace's `loaded`. Not static: the verifier checks it once. */
__noinline int reread(__u64 address, __u32 bytes)
{
	struct workspace *workspace = array_at(&workspaces, 0);
	__u32 count = bytes - 1;

	barrier_var(count);
	__u64 last = address + (count & 7);

	return workspace && can_reread(workspace->record.sample.key.ip) && !in_kernel(address) &&
	       is_in_ram(workspace->pgd, address) &&
	       (!((address ^ last) >> options.page_shift) || is_in_ram(workspace->pgd, last)) &&
	       !bpf_probe_read_user(&workspace->loaded, (count & 7) + 1, (void *)address);
}
