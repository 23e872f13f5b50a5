/*
 * What the programs need of an architecture. Its header in arch/ is named as the compiler names it,
 * and defines all that is declared here, address_tag_bits, stack_has_back_chain and
 * GENERAL_REGISTERS.
 */
#pragma once

#include "memory.h"

/* struct bpf_perf_event_data, with `ip`, `period` and `address`. System headers may lack it. */
struct event_context;

static bool in_user_mode(const volatile struct event_context *context);
static bool runs_32_bit_code(const volatile struct event_context *context);
/* Whether a PMU's sample has the IP of the access itself. */
static bool has_exact_ip(const volatile struct event_context *context);
/* The general registers, by their DWARF numbers. */
static void copy_registers(const volatile struct event_context *context, __u64 *registers);
static __u64 stack_pointer(const volatile struct event_context *context);
static __u64 frame_pointer(const volatile struct event_context *context);
/* 0 where calls push their return address. */
static __u64 link_register(const volatile struct event_context *context);
/* Whether a task that left user mode with these registers did so for a system call. */
static bool is_system_call(struct pt_regs *registers);
/* For RECIPE_REGISTER_TLS. */
static __u64 thread_pointer(struct task_struct *task);
/* A thread's own data, which C libraries put just above its stack. */
static __u64 thread_block(struct task_struct *task);
/* Where a call leaves its return address. */
static enum return_slot entry_return_slot(void);
/* Whether a guess can be a return address. */
static bool follows_call(__u64 address);
/* Whether perf's page size for this address is right. */
static bool kernel_can_size(__u64 address);
/* The bound for kernel_can_try(), once loader.pgd is known. */
static __u64 lowest_kernel_address(void);

struct walk {
	__u64 table, address;
	__u32 level; /* of `table`, plus 1 */
};

/* Of the memory that one entry covers. Level 0 holds the entries of base pages. */
static __u32 shift_at(__u32 level);

/* The same, where each table fills a page. */
static __always_inline __u32 shift_in_whole_pages(__u32 level)
{
	return options.page_shift + level * (options.page_shift - 3);
}

/* Sets where the walk begins. False if no table could map the address. */
static bool start_walk(struct walk *walk);
/* Why a walk found no page. */
static enum page_miss why_unmapped(__u64 address);
/* From the word as it lies in memory. */
static __u64 entry_value(__u64 word);
static bool entry_is_table(__u64 entry, __u32 level);
static bool entry_is_page(__u64 entry);
static __u64 entry_frame(__u64 entry);
/* What a page's shift has over its level's. */
static __u32 contiguous_bits(__u64 entry, __u32 level);

#include ARCH_HEADER

/* An architecture may do without these two, and then tells fewer ways into an instruction apart. */
#ifndef condition_flags_of
#define condition_flags_of(context) ((struct condition_flags){ 0 })
#endif
#ifndef follow_call
#define follow_call(is_jumped_to) false
#endif
