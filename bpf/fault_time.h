/*
 * Whose page fault the kernel is handling at a timer sample. Its handler keeps a struct vm_fault
 * just below the user's registers, and that is known by its content, not by a function's name.
 */
#pragma once

#include "count.h"

enum {
	VM_HUGEPAGE = 1 << 29,
	VM_NOHUGEPAGE = 1 << 30,
	LARGEST_KERNEL_STACK_BYTES = 64 << 10,
	VM_FAULT_HEAD_WORDS = 4, /* these hold vma, pgoff and address */
};

/* The machine's THP mode is `always`. */
volatile bool thp_is_always = false;

static __noinline bool is_fault_of(struct vm_fault *fault, struct task_struct *task)
{
	struct vm_area_struct *vma = BPF_CORE_READ(fault, vma);

	if (!kernel_can_try((__u64)vma)) /* so far it is any word of the stack */
		return false;
	__u64 address = BPF_CORE_READ(fault, address), start = BPF_CORE_READ(vma, vm_start);

	return BPF_CORE_READ(vma, vm_mm) == BPF_CORE_READ(task, mm) && address >= start &&
	       address < BPF_CORE_READ(vma, vm_end) &&
	       BPF_CORE_READ(fault, pgoff) ==
		       BPF_CORE_READ(vma, vm_pgoff) + ((address - start) >> options.page_shift);
}

/* A system call's frames may hold the remains of an earlier fault, so those are not searched. */
static __always_inline struct vm_fault *find_fault(__u64 sp, struct sampling *run)
{
	__u64 *words = run->workspace->fault_frames, top = saved_registers(run->task.task);
	__u64 base = top - FAULT_FRAME_WORDS * sizeof(*words);

	if (top - sp > LARGEST_KERNEL_STACK_BYTES || is_system_call((void *)top) ||
	    bpf_probe_read_kernel(words, FAULT_FRAME_WORDS * sizeof(*words), (void *)base))
		return NULL;
	for (int i = FAULT_FRAME_WORDS - VM_FAULT_HEAD_WORDS; i >= 0; i--) {
		__u64 vma = words[i + bpf_core_field_offset(struct vm_fault, vma) / 8];
		__u64 address = words[i + bpf_core_field_offset(struct vm_fault, address) / 8];
		struct vm_fault *fault = (void *)(base + i * sizeof(*words));

		/* One test for all, since each branch costs the verifier: vma is the kernel's, and
		 * address is a user page. */
		if (!((~vma | address) >> 63 | address << (64 - options.page_shift)) &&
		    is_fault_of(fault, run->task.task))
			return (__u64)fault >= sp ? fault : NULL;
	}
	return NULL;
}

static __noinline enum region_kind kind_of_fault(struct vm_fault *fault)
{
	struct vm_area_struct *vma = BPF_CORE_READ(fault, vma);
	__u64 region = BPF_CORE_READ(fault, address) >> options.pmd_shift << options.pmd_shift;
	__u64 flags = BPF_CORE_READ(vma, vm_flags), entry, pmd;

	bpf_core_read(&entry, sizeof(entry), &fault->orig_pte);
	read_kernel_memory(&pmd, sizeof(pmd), (__u64)BPF_CORE_READ(fault, pmd));
	if (pmd)
		return entry ? REGION_OTHER_FAULTS : REGION_BASE_FAULTS;
	bool may_be_huge = ((flags & VM_HUGEPAGE) || thp_is_always) && !(flags & VM_NOHUGEPAGE) &&
			   !BPF_CORE_READ(vma, vm_file) && region >= BPF_CORE_READ(vma, vm_start) &&
			   region + (1ULL << options.pmd_shift) <= BPF_CORE_READ(vma, vm_end);

	return may_be_huge ? REGION_HUGE_FAULTS : REGION_BASE_FAULTS;
}

static __always_inline void note_fault_time(struct event_context *context, struct sampling *run)
{
	struct vm_fault *fault =
		in_user_mode(context) ? NULL : find_fault(stack_pointer(context), run);
	struct sample *heat = &run->workspace->fault;

	if (!fault)
		return;
	*heat = *run->sample;
	heat->address = BPF_CORE_READ(fault, address);
	heat_region(heat, kind_of_fault(fault), run->generation);
	run->sample->key.flags |= SAMPLE_IN_FAULT;
}
