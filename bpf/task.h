/* Who a task is. */
#pragma once

#include "maps.h"

static __always_inline struct upid *upid_at(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* 0 for a task outside the loader's PID namespace, which keeps a sidecar to its pod. */
static __always_inline __u32 visible_pid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = upid_at(pid, loader.pid_level);

	if (BPF_CORE_READ(pid, level) < loader.pid_level ||
	    (__u64)BPF_CORE_READ(number, ns) != loader.pid_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

static __always_inline __u32 instance_of(__u64 start_time, __u64 exec_id)
{
	return mix(start_time, exec_id << 48);
}

struct task_facts {
	struct task_struct *task, *leader;
	__u64 start_ns, exec_id, pgd;
	__u32 instance;
};

static __always_inline void describe_task(struct task_struct *task, struct task_facts *facts)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	facts->task = task;
	facts->leader = leader;
	facts->exec_id = BPF_CORE_READ(task, self_exec_id);
	facts->start_ns = BPF_CORE_READ(leader, start_time);
	facts->instance = instance_of(facts->start_ns, facts->exec_id);
	/* A kernel thread borrows one, which serves for the kernel's addresses. */
	facts->pgd = (__u64)BPF_CORE_READ(task, active_mm, pgd);
}

static __always_inline void describe_current_task(struct task_facts *facts)
{
	/* Typed pointers allow plain loads, which cost far less than helper calls. */
	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf)) {
		describe_task((void *)bpf_get_current_task(), facts);
		return;
	}
	struct task_struct *task = bpf_get_current_task_btf();

	facts->task = task;
	facts->leader = task->group_leader;
	facts->exec_id = task->self_exec_id;
	facts->start_ns = task->group_leader->start_time;
	facts->instance = instance_of(facts->start_ns, facts->exec_id);
	facts->pgd = (__u64)task->active_mm->pgd;
}

/* Where the registers of user mode are saved: at the top of the kernel's stack. 0 if unknown. */
static __always_inline __u64 saved_registers(struct task_struct *task)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs)) {
		long registers = bpf_task_pt_regs(bpf_get_current_task_btf());
		__u64 address;

		/* The verifier allows no arithmetic on the pointer, but does on a copy. */
		bpf_probe_read_kernel(&address, sizeof(address), &registers);
		return address;
	}
	if (!bpf_core_field_exists(task->stack_vm_area))
		return 0;
	return (__u64)BPF_CORE_READ(task, stack) - bpf_core_type_size(struct pt_regs) +
	       ((__u64)BPF_CORE_READ(task, stack_vm_area, nr_pages) << options.page_shift);
}
