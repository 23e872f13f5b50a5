/* Which tasks are sampled. */
#pragma once

#include "task.h"

enum {
	CGROUP_HIERARCHIES = 20,
	CGROUP_DEPTH = 24,
	FAMILY_DEPTH = 8,
};

static __always_inline bool has_target_comm(struct task_struct *leader)
{
	__u64 comm[2] = {};

	if (!options.comm_count)
		return false;
	bpf_core_read_str(comm, sizeof(comm), &leader->comm);
#pragma unroll
	for (__u32 i = 0; i < TARGET_COMMS; i++) {
		const volatile __u64 *wanted = (const volatile __u64 *)options.comms[i];

		if (i < options.comm_count && comm[0] == wanted[0] && comm[1] == wanted[1])
			return true;
	}
	return false;
}

static __always_inline bool is_target_process(struct task_struct *leader, __u32 pid)
{
	__u64 *word = array_at(&target_pids, pid / 64);

	return (word && *word >> pid % 64 & 1) || has_target_comm(leader);
}

static __always_inline struct list_head *cgroup_links(struct css_set *set)
{
	return (void *)set + bpf_core_field_offset(set->cgrp_links);
}

static __always_inline struct cgroup *linked_cgroup(struct list_head *node)
{
	struct cgrp_cset_link *link =
		(void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);

	return BPF_CORE_READ(link, cgrp);
}

static __noinline __u64 cgroup_in_target_hierarchy(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);

	if (!options.cgroup_hierarchy)
		return (__u64)BPF_CORE_READ(set, dfl_cgrp);
	struct list_head *head = cgroup_links(set), *node = BPF_CORE_READ(head, next);

	for (int i = 0; i < CGROUP_HIERARCHIES && node != head; i++) {
		struct cgroup *cgroup = linked_cgroup(node);

		if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == options.cgroup_hierarchy)
			return (__u64)cgroup;
		node = BPF_CORE_READ(node, next);
	}
	return 0;
}

static __noinline __u64 hash_cgroups(struct task_struct *task)
{
	struct list_head *head = cgroup_links(BPF_CORE_READ(task, cgroups));
	struct list_head *node = BPF_CORE_READ(head, next);
	__u64 hash = 0;

	for (int i = 0; i < CGROUP_HIERARCHIES && node != head; i++) {
		struct cgroup *cgroup = linked_cgroup(node);

		hash = mix(hash, BPF_CORE_READ(cgroup, kn, id));
		node = BPF_CORE_READ(node, next);
	}
	return hash;
}

static __noinline __u64 founder_of(struct task_struct *leader, struct task_struct *task)
{
	struct inode *program = BPF_CORE_READ(task, mm, exe_file, f_inode);

	for (int i = 0; program && i < FAMILY_DEPTH; i++) {
		struct task_struct *parent = BPF_CORE_READ(leader, real_parent);

		if (BPF_CORE_READ(parent, mm, exe_file, f_inode) != program)
			break;
		leader = BPF_CORE_READ(parent, group_leader);
	}
	return (__u64)leader;
}

static __always_inline void describe_process(const struct task_facts *facts,
					     struct process_facts *process)
{
	struct task_struct *task = facts->task, *leader = facts->leader;

	process->start_ns = BPF_CORE_READ(leader, start_boottime);
	process->is_in_exec = BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
	process->exec_id = facts->exec_id;
	process->heap_start = process->is_in_exec ? 0 : BPF_CORE_READ(task, mm, start_brk);
	process->cgroups = hash_cgroups(leader);
	process->is_headless = task != leader && !BPF_CORE_READ(leader, mm);
	struct task_struct *founder = (void *)founder_of(leader, task);

	process->founder_pid = visible_pid(founder);
	process->founder_start_ns = BPF_CORE_READ(founder, start_boottime);
	bpf_core_read_str(process->founder_comm, COMM_BYTES, &founder->comm);
}

static __noinline bool is_in_target_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup = (void *)cgroup_in_target_hierarchy(task);

	for (int i = 0; i < CGROUP_DEPTH && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == options.cgroup_id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline bool is_target(const struct task_facts *task, __u32 pid)
{
	if (options.has_target_pids && !is_target_process(task->leader, pid))
		return false;
	/* Until its exec, COMMAND is still a copy of the loader. */
	if (pid == options.command_pid && task->exec_id == loader.exec_id)
		return false;
	return !options.cgroup_id || is_in_target_cgroup(task->task);
}

/* A child of a target is a target. Any other child must not inherit the bit of a reused pid. */
SEC("raw_tp/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];

	if (BPF_CORE_READ(child, group_leader) != child)
		return 0;
	parent = BPF_CORE_READ(parent, group_leader);
	__u32 pid = visible_pid(child);
	__u64 *word = array_at(&target_pids, pid / 64), bit = 1ULL << pid % 64;

	if (!pid || !word)
		return 0;
	bool wanted = !options.no_children && is_target_process(parent, visible_pid(parent));

	/* Old kernels have no atomic OR. Only this fork changes this bit, so adding serves. */
	if (wanted != !!(*word & bit))
		__sync_fetch_and_add(word, wanted ? bit : -bit);
	return 0;
}
