/* The kernel's types, with only the members that we read. CO-RE finds their real offsets. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	void *pgd;
	struct file *exe_file;
	unsigned long task_size, start_code, end_code, end_data, start_brk, start_stack, exec_vm;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

struct vm_fault {
	struct vm_area_struct *vma;
	unsigned long pgoff, address;
	void *pmd;
	struct {
		unsigned long pte;
	} orig_pte;
};

struct vm_struct {
	unsigned int nr_pages;
};

struct pt_regs {
	unsigned long orig_ax;	     /* x86-64 */
	int syscallno;		     /* arm64 */
	unsigned long gpr[32], trap; /* POWER */
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw;		      /* arm64 */
	struct pt_regs *regs; /* POWER */
};

struct xarray {
	void *xa_head;
};

struct address_space {
	struct xarray i_pages;
};

struct super_block {
	struct file_system_type *s_type;
};

struct inode {
	struct super_block *i_sb;
};

struct file {
	struct inode *f_inode;
	struct address_space *f_mapping;
};

struct fdtable {
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

typedef struct {
	__u32 val;
} kuid_t, kgid_t;

struct cred {
	kuid_t uid, suid;
	kgid_t sgid;
};

struct task_struct {
	struct sched_entity se;
	unsigned long nvcsw, nivcsw;
	int pid, tgid;
	unsigned int flags;
	char comm[16];
	unsigned int in_execve : 1;
	__u64 start_time, start_boottime, self_exec_id;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	const struct cred *cred;
	void *stack;
	struct vm_struct *stack_vm_area;
	struct mm_struct *mm, *active_mm;
	struct files_struct *files;
	struct css_set *cgroups;
	struct thread_struct thread;
};

struct page {
	unsigned long compound_head;
	unsigned long compound_info; /* its later name */
	void *mapping;
};

struct zoneref {
	int zone_idx;
};

struct zonelist {
	struct zoneref _zonerefs[1];
};

union perf_mem_data_src {
	__u64 val;
};

union perf_sample_weight {
	__u64 full;
};

struct perf_raw_frag {
	void *data;
	__u32 size;
};

struct perf_raw_record {
	struct perf_raw_frag frag;
};

struct perf_sample_data___plain_weight {
	__u64 weight;
};

struct perf_sample_data {
	__u64 sample_flags;
	__u64 ip, addr, phys_addr;
	union perf_mem_data_src data_src;
	union perf_sample_weight weight;
	struct perf_raw_record *raw;
	__u64 data_page_size, code_page_size;
};

struct perf_event_attr {
	int clockid;
};

struct perf_event {
	struct perf_event_attr attr;
};

struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
	struct perf_event *event;
};

#pragma clang attribute pop

enum pageflags {
	PG_uptodate,
	PG_head,
	PG_reserved,
};

enum zone_type {
	__MAX_NR_ZONES,
};
