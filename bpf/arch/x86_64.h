/* x86-64's side of arch.h. */
#pragma once

#include "x86_64_calls.h"

#define follow_call follow_call
#define condition_flags_of condition_flags_of

const unsigned int address_tag_bits = 0;
const bool stack_has_back_chain = false;

struct event_context {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
	__u64 period, address;
};

enum {
	GENERAL_REGISTERS = 16,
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

static __always_inline struct condition_flags
condition_flags_of(const volatile struct event_context *context)
{
	__u64 flags = context->flags;

	return (struct condition_flags){ (flags >> 6 & 1) * FLAG_ZERO |
						 (flags >> 7 & 1) * FLAG_SIGN |
						 (flags & 1) * FLAG_BORROW |
						 (flags >> 11 & 1) * FLAG_OVERFLOW |
						 (flags >> 2 & 1) * FLAG_PARITY,
					 FLAGS_TESTED | FLAG_PARITY };
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}

static __always_inline __u64 stack_pointer(const volatile struct event_context *context)
{
	return context->sp;
}

static __always_inline __u64 frame_pointer(const volatile struct event_context *context)
{
	return context->bp;
}

static __always_inline __u64 link_register(const volatile struct event_context *context
					   __attribute__((unused)))
{
	return 0;
}

static __always_inline __u64 thread_block(struct task_struct *task)
{
	return thread_pointer(task);
}

static __always_inline enum return_slot entry_return_slot(void)
{
	return RETURN_SLOT_STACK;
}

static __always_inline bool is_system_call(struct pt_regs *registers)
{
	return (long)BPF_CORE_READ(registers, orig_ax) != -1;
}

static __always_inline bool has_exact_ip(const volatile struct event_context *context)
{
	const __u64 exact = 1 << 3; /* perf borrows this reserved bit of the flags */

	return context->flags & exact;
}

/* Other words at the top of the stack could differ with each fault, and fill the map. */
static __always_inline bool follows_call(__u64 address)
{
	__u8 before[6];

	if (bpf_probe_read_user(before, sizeof(before), (void *)(address - sizeof(before))))
		return false;
	/* call rel32; call *disp32(%reg) or (%rip); call *disp8(%reg); call *%reg */
	return before[1] == 0xe8 || (before[0] == 0xff && (before[1] & 0x38) == 0x10) ||
	       (before[3] == 0xff && (before[4] & 0xf8) == 0x50) ||
	       (before[4] == 0xff && (before[5] & 0x38) == 0x10);
}

static __always_inline bool kernel_can_size(__u64 address __attribute__((unused)))
{
	return true;
}

/* With five levels, the tables are below the addresses that four can map. */
static __always_inline __u64 lowest_kernel_address(void)
{
	return loader.pgd >= ~0ULL << 47 ? ~0ULL << 47 : ~0ULL << 56;
}

enum {
	ENTRY_PRESENT = 1 << 0,
	ENTRY_HUGE = 1 << 7,
	ENTRY_PROT_NONE = 1 << 8, /* also a NUMA hint; the frame is then stored inverted */
};

static __always_inline __u32 shift_at(__u32 level)
{
	return shift_in_whole_pages(level);
}

static __always_inline bool start_walk(struct walk *walk)
{
	__u32 spare_bits = 64 - shift_at(walk->level);

	return (__s64)(walk->address << spare_bits) >> spare_bits == (__s64)walk->address;
}

static __always_inline enum page_miss why_unmapped(__u64 address __attribute__((unused)))
{
	return PAGE_MISS_NOT_PRESENT;
}

static __always_inline __u64 entry_value(__u64 word)
{
	return word;
}

static __always_inline bool entry_is_table(__u64 entry, __u32 level)
{
	return level && (entry & (ENTRY_PRESENT | ENTRY_HUGE)) == ENTRY_PRESENT;
}

static __always_inline bool entry_is_page(__u64 entry)
{
	return entry & (ENTRY_PRESENT | ENTRY_PROT_NONE);
}

static __always_inline __u64 entry_frame(__u64 entry)
{
	return (entry & ENTRY_PRESENT ? entry : ~entry) & page_tables.frame_mask;
}

static __always_inline __u32 contiguous_bits(__u64 entry __attribute__((unused)),
					     __u32 level __attribute__((unused)))
{
	return 0;
}
