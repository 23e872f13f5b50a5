/* Reads of memory at addresses that a sampled program chose. */
#pragma once

#include "maps.h"

static __always_inline bool in_kernel(__u64 address)
{
	return (__s64)address < 0;
}

/*
 * With four levels of tables on a processor that could have five, older x86 kernels try to read
 * the addresses that only five can map, and then log a warning, which may be set to panic.
 */
static __always_inline bool kernel_can_try(__u64 address)
{
	/* One comparison, since the verifier allows no arithmetic on what it knows as a pointer. */
	return address >= loader.lowest_kernel_address;
}

/* For an address that may be garbage. Zeros on failure. */
static __always_inline long read_kernel_memory(void *bytes, __u32 count, __u64 address)
{
	return bpf_probe_read_kernel(bytes, count, (void *)(kernel_can_try(address) ? address : 0));
}

/*
 * Reads what the code at `ip` could read itself: a program's registers must never steer us into
 * the kernel's memory. Zeros on failure.
 */
static __always_inline long read_memory(void *bytes, __u32 count, __u64 address, __u64 ip)
{
	if (in_kernel(address & ip))
		return read_kernel_memory(bytes, count, address);
	return bpf_probe_read_user(bytes, count, (void *)address);
}
