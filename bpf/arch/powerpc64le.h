/* POWER's side of arch.h. */
#pragma once

#include <bpf/bpf_endian.h>

#define condition_flags_of condition_flags_of

const unsigned int address_tag_bits = 0;
const bool stack_has_back_chain = true;

struct event_context {
	__u64 r[32], ip, msr, orig_r3, ctr, link, xer, ccr, softe, trap, dar, dsisr, result;
	__u64 period, address;
};

#define KERNEL_START 0xc000000000000000ULL
#define MSR_64_BIT (1ULL << 63)

enum {
	GENERAL_REGISTERS = 32,
	MSR_PROBLEM_STATE = 1 << 14,
	THREAD_POINTER_BIAS = 0x7000,
	TRAP_MASK = 0xfff0,
	TRAP_SC = 0xc00,
	TRAP_SCV = 0x3000,
};

static __always_inline bool in_user_mode(const volatile struct event_context *context)
{
	return context->msr & MSR_PROBLEM_STATE;
}

static __always_inline bool runs_32_bit_code(const volatile struct event_context *context)
{
	return (context->msr & (MSR_64_BIT | MSR_PROBLEM_STATE)) == MSR_PROBLEM_STATE;
}

static __always_inline void copy_registers(const volatile struct event_context *context,
					   __u64 *registers)
{
#pragma unroll
	for (int i = 0; i < GENERAL_REGISTERS; i++)
		registers[i] = context->r[i];
}

/* The first condition field. Its "less" stands for the sign, though a - b may have another. */
static __always_inline struct condition_flags
condition_flags_of(const volatile struct event_context *context)
{
	__u64 fields = context->ccr;

	return (struct condition_flags){
		(fields >> 29 & 1) * FLAG_ZERO | (fields >> 31 & 1) * FLAG_SIGN, FLAG_ZERO
	};
}

/* It is an ordinary register, r13. */
static __always_inline __u64 thread_pointer(struct task_struct *task __attribute__((unused)))
{
	return 0;
}

static __always_inline __u64 stack_pointer(const volatile struct event_context *context)
{
	return context->r[1];
}

static __always_inline __u64 frame_pointer(const volatile struct event_context *context)
{
	return context->r[31];
}

static __always_inline __u64 link_register(const volatile struct event_context *context)
{
	return context->link;
}

static __always_inline __u64 thread_block(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.regs, gpr[13]) - THREAD_POINTER_BIAS;
}

static __always_inline enum return_slot entry_return_slot(void)
{
	return RETURN_SLOT_LINK;
}

static __always_inline bool is_system_call(struct pt_regs *registers)
{
	__u64 trap = BPF_CORE_READ(registers, trap) & TRAP_MASK;

	return trap == TRAP_SC || trap == TRAP_SCV;
}

/* The registers are the interrupt's. */
static __always_inline bool has_exact_ip(const volatile struct event_context *context
					 __attribute__((unused)))
{
	return false;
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
	return KERNEL_START;
}

#define ENTRY_PRESENT (1ULL << 63)
#define ENTRY_LEAF (1ULL << 62)
#define ENTRY_BEING_CHANGED (1ULL << 61)
#define ENTRY_TABLE_MASK 0x3fffffffffffff00ULL /* a table can be smaller than a page */

static __always_inline __u32 shift_at(__u32 level)
{
	return page_tables.level_shifts >> (level * 8 & 63) & 63;
}

static __always_inline bool start_walk(struct walk *walk)
{
	if (in_kernel(walk->address)) {
		walk->table = page_tables.kernel_table;
		walk->address -= KERNEL_START;
	}
	return walk->table && !(walk->address >> shift_at(walk->level));
}

/* The hash table has bolted entries for the linear map and for the array of struct page. */
static __always_inline enum page_miss why_unmapped(__u64 address)
{
	__u64 place = address - KERNEL_START;
	bool is_bolted = place < page_tables.linear_bytes ||
			 (page_tables.vmemmap && address >= page_tables.vmemmap &&
			  !(place >> shift_at(page_tables.levels)));

	if (page_tables.linear_map_is_hashed && is_bolted)
		return PAGE_MISS_HASHED;
	return in_kernel(address) && !page_tables.kernel_table ? PAGE_MISS_NO_WALK
							       : PAGE_MISS_NOT_PRESENT;
}

static __always_inline __u64 entry_value(__u64 word)
{
	return bpf_be64_to_cpu(word);
}

static __always_inline bool entry_is_table(__u64 entry, __u32 level)
{
	return level && (entry & (ENTRY_PRESENT | ENTRY_LEAF)) == ENTRY_PRESENT;
}

static __always_inline bool entry_is_page(__u64 entry)
{
	return (entry & ENTRY_LEAF) && (entry & (ENTRY_PRESENT | ENTRY_BEING_CHANGED));
}

static __always_inline __u64 entry_frame(__u64 entry)
{
	return entry & (entry & ENTRY_LEAF ? page_tables.frame_mask : ENTRY_TABLE_MASK);
}

/* With 4K pages, the hash MMU's 16M and 16G are runs of entries that each cover less. */
static __always_inline __u32 contiguous_bits(__u64 entry __attribute__((unused)), __u32 level)
{
	return page_tables.linear_map_is_hashed && options.page_shift == 12 ? 3 * level : 0;
}
