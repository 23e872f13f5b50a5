/* Programs that the loader runs by hand, to learn what only the kernel knows. */
#pragma once

#include "page_walk.h"
#include "task.h"

struct page_lookup page_lookup = {};
__u8 kernel_bytes[KERNEL_READ_BYTES] = {};
__u64 symbol_address = 0;

static __always_inline struct file *file_of(struct task_struct *task, __u64 fd)
{
	struct file **files = BPF_CORE_READ(task, files, fdt, fd);

	return (void *)read_word((__u64)(files + fd));
}

static __always_inline void describe_mm_struct(void)
{
	struct mm_struct *mm = NULL;

	loader.mm_words.count = bpf_core_type_size(struct mm_struct) / 8;
	loader.mm_words.pgd = bpf_core_field_offset(mm->pgd) / 8;
	loader.mm_words.start_code = bpf_core_field_offset(mm->start_code) / 8;
	loader.mm_words.end_code = bpf_core_field_offset(mm->end_code) / 8;
	loader.mm_words.end_data = bpf_core_field_offset(mm->end_data) / 8;
}

/* describe_frame() reads a page's first two words at once. */
static __always_inline bool page_layout_is_known(void)
{
	struct page *page = NULL;

	if (bpf_core_field_exists(page->compound_head))
		return bpf_core_field_offset(page->compound_head) == 8;
	return bpf_core_field_exists(page->compound_info) &&
	       bpf_core_field_offset(page->compound_info) == 8;
}

/* CONFIG_NODES_SHIFT is not in BTF, but a zone list has room for each zone of each node. */
static __always_inline __u32 node_bits(void)
{
	struct zonelist *list = NULL;
	__u32 zones = bpf_core_field_size(list->_zonerefs) / bpf_core_type_size(struct zoneref) - 1;
	__u32 nodes = zones / bpf_core_enum_value(enum zone_type, __MAX_NR_ZONES), bits = 0;

	while (bits < 16 && 1U << bits < nodes)
		bits++;
	return bits;
}

/* The arguments are two descriptors: a memfd of one page, and a BPF map. */
SEC("raw_tp")
int describe_loader(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	loader.pid_level = BPF_CORE_READ(pid, level);
	struct upid *number = upid_at(pid, loader.pid_level);

	loader.pid_namespace = (__u64)BPF_CORE_READ(number, ns);
	loader.exec_id = BPF_CORE_READ(task, self_exec_id);
	loader.pgd = (__u64)BPF_CORE_READ(task, mm, pgd);
	loader.task_size = BPF_CORE_READ(task, mm, task_size);
	loader.lowest_kernel_address = lowest_kernel_address();
	struct file *memfd = file_of(task, context->args[0]);
	struct file *map = file_of(task, context->args[1]);

	/* Their file systems are defined in mm/shmem.c and fs/anon_inodes.c. */
	loader.kernel_data[0] = (__u64)BPF_CORE_READ(memfd, f_inode, i_sb, s_type);
	loader.kernel_data[1] = (__u64)BPF_CORE_READ(map, f_inode, i_sb, s_type);
	describe_mm_struct();
	if (page_layout_is_known())
		loader.memfd_page = (__u64)BPF_CORE_READ(memfd, f_mapping, i_pages.xa_head);
	loader.page_struct_bytes = bpf_core_type_size(struct page);
	loader.node_bits = node_bits();
	return 0;
}

/*
 * The top table of a task, or 0 if it has ended since its sample. Its memory may hold anything by
 * now, so no pointer in it is followed unless it still looks like a task with an address space.
 */
static __always_inline __u64 table_if_alive(struct task_struct *task, __u32 instance)
{
	__u64 mm = (__u64)BPF_CORE_READ(task, mm);
	struct task_facts facts;

	if (!in_kernel(mm) || !kernel_can_try(mm) || mm != (__u64)BPF_CORE_READ(task, active_mm) ||
	    !kernel_can_try((__u64)BPF_CORE_READ(task, group_leader)))
		return 0;
	describe_task(task, &facts);
	return facts.instance == instance ? facts.pgd : 0;
}

SEC("raw_tp")
int look_up_page(void *context __attribute__((unused)))
{
	struct sample *sample = &page_lookup.sample;
	__u64 own_pgd = page_lookup.task
				? table_if_alive((void *)page_lookup.task, sample->key.instance)
				: loader.pgd;
	__u64 pgd = in_kernel(sample->address) ? loader.pgd : own_pgd;

	if (pgd)
		find_data_page(pgd, sample);
	/* Its kernel stack went with it, and was present at the sample. */
	if (!own_pgd && (!pgd || sample->key.page_miss == PAGE_MISS_NOT_PRESENT))
		sample->key.page_miss = PAGE_MISS_PROCESS_GONE;
	return 0;
}

/* The arguments are an address and a count. */
SEC("raw_tp")
int read_kernel(struct bpf_raw_tracepoint_args *context)
{
	__u64 count = context->args[1];

	if (count > sizeof(kernel_bytes))
		return -EINVAL;
	return read_kernel_memory(kernel_bytes, count, context->args[0]);
}

/* The argument is an address. Leaves "name+offset/size [module]" in kernel_bytes. */
SEC("raw_tp")
int print_symbol(struct bpf_raw_tracepoint_args *context)
{
	static const char format[] = "%pS";
	__u64 address = context->args[0];

	return bpf_snprintf((char *)kernel_bytes, sizeof(kernel_bytes), format, &address,
			    sizeof(address));
}

/* Finds the name in kernel_bytes. Only this type of program may, from Linux 5.16 on. */
SEC("syscall")
int find_symbol(void *context __attribute__((unused)))
{
	return bpf_kallsyms_lookup_name((char *)kernel_bytes, sizeof(kernel_bytes), 0,
					&symbol_address);
}
