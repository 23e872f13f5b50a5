/* What the loader tells the BPF programs, and what it asks of them. */
#pragma once

#include "ibs.h"
#include "records.h"

enum {
	COMM_BYTES = 16,
	TARGET_COMMS = 8,
	PID_LIMIT = 1 << 22,
	KERNEL_READ_BYTES = 4096,
	/* Tells BPF that an event counts only stores. It is its clockid, which the kernel ignores.
	 */
	STORE_EVENT_TAG = 0x5354,
};

/* Fixed before loading, so that the verifier drops the code that a run does not need. */
struct load_options {
	__u64 cgroup_id;	/* of the target cgroup, or 0 */
	__u32 cgroup_hierarchy; /* 0 for cgroup v2 */
	__u32 comm_count;
	char comms[TARGET_COMMS][COMM_BYTES];
	__u32 command_pid;
	__u32 recipe_set_mask;
	__u32 inserts_per_cpu;		    /* each CPU's share of half the count map */
	__u32 stream_wakeup_bytes;	    /* 0 without --samples */
	__u32 line_capacity, line_set_mask; /* 0 if lines are not counted */
	__u32 trail_mask;		    /* 0 if there is no locality */
	__u8 page_shift, pmd_shift;
	__u8 has_target_pids, no_children, with_stacks;
	__u8 user_only, reads_marked, reads_ibs, ibs_quirks, pmu_is_beside;
	__u8 timer_is_exact; /* it lands on the access, not after it */
};

/* How to walk page tables, worked out after loading. `levels` is 0 if they cannot be read. */
struct page_tables {
	__u64 linear_offset; /* virtual minus physical, in the kernel's map of all memory */
	__u64 linear_start, linear_bytes; /* the addresses that this map could ever take */
	__u64 frame_mask;		  /* the physical address within an entry */
	__u64 vmemmap;			  /* the struct page of frame 0; 0 if unknown */
	__u32 levels;
	__u32 only_node; /* plus 1; 0 if there are several */
	/* arm64 only; 0 if unknown */
	__u64 invalid_but_present; /* the bits that mark PROT_NONE and NUMA hints */
	__u64 kernel_address_bits;
	__u64 kernel_table; /* also on POWER */
	/* POWER only */
	__u64 level_shifts; /* a byte for each level, and one for the whole tree */
	__u64 linear_map_is_hashed;
};

/* The loader's own process, as the kernel sees it. */
struct loader_facts {
	__u64 pid_namespace;
	__u64 exec_id;
	__u64 pgd, task_size;
	__u64 lowest_kernel_address;
	__u64 kernel_data[2]; /* two of its variables, linked before and after init_mm */
	__u64 memfd_page;     /* the struct page behind the descriptor that it asked about */
	__u32 pid_level;
	__u32 page_struct_bytes;
	__u32 node_bits; /* at the top of a page's flags */
	struct {
		__u32 count, pgd, start_code, end_code, end_data;
	} mm_words; /* the size of struct mm_struct and the places of its members, in words */
};

/* Fills in the page of `sample.address`, in the given task or else in the caller. */
struct page_lookup {
	__u64 task;
	struct sample sample;
};

/* What a PMU says of one access. 0 is what it does not say. */
struct pmu_report {
	__u64 data_source, address, physical_address;
	__u32 latency_cycles;
	__u8 exact_ip, has_ibs, in_guest, of_store_event;
	struct ibs_record ibs;
};

/* An access that is counted as the caller's, as if a PMU had reported it. */
struct fed_access {
	__u64 ip, period;
	__u32 tid, cpu;
	struct pmu_report report;
};

#define TRACED_TICK_NS 10000000ULL

/* A target that ran lately, by pid, for the samples of SPE. */
struct traced_process {
	__u64 task, cgroup_id, seen_ns;
	__u32 instance, unused;
};
