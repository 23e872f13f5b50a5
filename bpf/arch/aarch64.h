/* arm64's side of arch.h. */
#pragma once

#define condition_flags_of condition_flags_of

const unsigned int address_tag_bits = 8;
const bool stack_has_back_chain = false;

struct event_context {
	__u64 x[31], sp, ip, pstate;
	__u64 period, address;
};

enum {
	GENERAL_REGISTERS = 31,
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

static __always_inline struct condition_flags
condition_flags_of(const volatile struct event_context *context)
{
	__u64 state = context->pstate;

	return (struct condition_flags){ (state >> 30 & 1) * FLAG_ZERO |
						 (state >> 31 & 1) * FLAG_SIGN |
						 (~state >> 29 & 1) * FLAG_BORROW |
						 (state >> 28 & 1) * FLAG_OVERFLOW,
					 FLAGS_TESTED };
}

/* Code reads it into an ordinary register first. */
static __always_inline __u64 thread_pointer(struct task_struct *task __attribute__((unused)))
{
	return 0;
}

static __always_inline __u64 stack_pointer(const volatile struct event_context *context)
{
	return context->sp;
}

static __always_inline __u64 frame_pointer(const volatile struct event_context *context)
{
	return context->x[29];
}

static __always_inline __u64 link_register(const volatile struct event_context *context)
{
	return context->x[30];
}

static __always_inline __u64 thread_block(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.uw.tp_value);
}

static __always_inline enum return_slot entry_return_slot(void)
{
	return RETURN_SLOT_LINK;
}

static __always_inline bool is_system_call(struct pt_regs *registers)
{
	return BPF_CORE_READ(registers, syscallno) != -1;
}

static __always_inline bool has_exact_ip(const volatile struct event_context *context
					 __attribute__((unused)))
{
	return true;
}

static __always_inline bool follows_call(__u64 address)
{
	return address;
}

/* The kernel looks its own addresses up in the user's tables, and gives another page's size. */
static __always_inline bool kernel_can_size(__u64 address)
{
	return !in_kernel(address);
}

static __always_inline __u64 lowest_kernel_address(void)
{
	return 0;
}

enum {
	ENTRY_VALID = 1 << 0,
	ENTRY_TABLE = 1 << 1,
	ENTRY_CONTIGUOUS_BIT = 52,
};

static __always_inline __u32 shift_at(__u32 level)
{
	return shift_in_whole_pages(level);
}

/* The kernel's half has tables of its own, and the top one need not be full. */
static __always_inline bool start_walk(struct walk *walk)
{
	__u32 address_bits = page_tables.kernel_address_bits;

	if (!in_kernel(walk->address))
		return !(walk->address >> shift_at(walk->level));
	walk->table = page_tables.kernel_table;
	walk->address += 1ULL << address_bits;
	return walk->table && !(walk->address >> address_bits);
}

static __always_inline enum page_miss why_unmapped(__u64 address)
{
	return in_kernel(address) && !page_tables.kernel_table ? PAGE_MISS_NO_WALK
							       : PAGE_MISS_NOT_PRESENT;
}

static __always_inline __u64 entry_value(__u64 word)
{
	return word;
}

static __always_inline bool entry_is_table(__u64 entry, __u32 level)
{
	return level && (entry & ENTRY_VALID) && (entry & ENTRY_TABLE);
}

static __always_inline bool entry_is_page(__u64 entry)
{
	return entry & (ENTRY_VALID | page_tables.invalid_but_present);
}

/* With 64K pages, bits 51:48 of the address are kept in bits 15:12. */
static __always_inline __u64 entry_frame(__u64 entry)
{
	return (entry & page_tables.frame_mask) |
	       (options.page_shift == 16 ? (entry & 0xf000) << 36 : 0);
}

/* A run of marked entries takes one place in the TLB, and the kernel counts it as one page. */
static __always_inline __u32 contiguous_bits(__u64 entry, __u32 level)
{
	if (!(entry >> ENTRY_CONTIGUOUS_BIT & 1) || level > 1)
		return 0;
	if (options.page_shift == 12)
		return 4;
	return options.page_shift == 14 && !level ? 7 : 5;
}
