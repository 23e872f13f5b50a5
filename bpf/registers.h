/* The context of a perf_event program, and the registers in it. */
#pragma once

#include "maps.h"

#if defined(__TARGET_ARCH_x86)

/* struct bpf_perf_event_data, which the system's headers give only for the build machine. */
struct event_context {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
	__u64 period, address;
};

enum {
	USER_64_BIT_CS = 0x33,
};

static __always_inline bool in_user_mode(const volatile struct event_context *context)
{
	return context->cs & 3;
}

static __always_inline bool runs_32_bit_code(const volatile struct event_context *context)
{
	__u64 cs = context->cs;

	return (cs & 3) && (__u16)cs != USER_64_BIT_CS;
}

static __always_inline void copy_registers(const volatile struct event_context *context,
					   __u64 *registers)
{
	registers[0] = context->ax;
	registers[1] = context->dx;
	registers[2] = context->cx;
	registers[3] = context->bx;
	registers[4] = context->si;
	registers[5] = context->di;
	registers[6] = context->bp;
	registers[7] = context->sp;
	registers[8] = context->r8;
	registers[9] = context->r9;
	registers[10] = context->r10;
	registers[11] = context->r11;
	registers[12] = context->r12;
	registers[13] = context->r13;
	registers[14] = context->r14;
	registers[15] = context->r15;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}

#elif defined(__TARGET_ARCH_arm64)

struct event_context {
	__u64 x[31], sp, ip, pstate;
	__u64 period, address;
};

enum {
	PSTATE_EXCEPTION_LEVEL = 3 << 2,
	PSTATE_AARCH32 = 1 << 4,
};

static __always_inline bool in_user_mode(const volatile struct event_context *context)
{
	return !(context->pstate & PSTATE_EXCEPTION_LEVEL);
}

static __always_inline bool runs_32_bit_code(const volatile struct event_context *context)
{
	return context->pstate & PSTATE_AARCH32;
}

static __always_inline void copy_registers(const volatile struct event_context *context,
					   __u64 *registers)
{
#pragma unroll
	for (int i = 0; i < 31; i++)
		registers[i] = context->x[i];
	registers[31] = context->sp;
}

/* Code reads it into an ordinary register first. */
static __always_inline __u64 thread_pointer(struct task_struct *task __attribute__((unused)))
{
	return 0;
}

#else
#error "pgbpf runs on x86-64 and arm64"
#endif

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

/* Right only in a function that has no frame. */
static __always_inline __u64 leaf_return_address(const __u64 *registers,
						 __u64 ip __attribute__((unused)))
{
#if defined(__TARGET_ARCH_x86)
	__u64 address;

	read_memory(&address, sizeof(address), registers[7], ip);
	return address;
#else
	return registers[30];
#endif
}
