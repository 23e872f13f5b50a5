/* What /proc says about a process. Each call gives 0 or -errno. */
#pragma once

#include "process/address_space.h"

struct proc_stat {
	char comm[16];
	char state;
	bool is_exiting;
	bool is_bare_fork; /* it has made no exec */
	uint32_t parent_pid, threads;
	uint64_t start_ticks;
	uint64_t heap_start; /* 0 if we may not see it */
};

enum {
	BOOT_ID_BYTES = 64,
};

/* It is empty on failure. */
int proc_read_boot_id(char boot_id[BOOT_ID_BYTES]);
int proc_read_stat(uint32_t pid, struct proc_stat *stat);
/* What `start_ticks` is for a process that started so long after boot. */
uint64_t proc_start_ticks(uint64_t start_ns);
/* To within a tick. */
uint64_t proc_age_ns(uint64_t start_ticks);
/* True for a zombie too, and far cheaper than the next. */
bool proc_exists(uint32_t pid);
/* False for a zombie. */
bool proc_is_running(uint32_t pid);
/* The id under which /proc shows its memory and files: a thread's, once the main one has exited. */
uint32_t proc_live_thread(uint32_t pid);

/* Its root directory, as an O_PATH descriptor; or -1. */
int proc_open_root(uint32_t pid);
/* For reading only. A descriptor, or -1 and errno. */
int proc_open_memory(uint32_t tid);

/* How long a thread has run each time that it got a CPU, on average. 0 if that is not known. */
uint64_t proc_mean_turn_ns(uint32_t tid);

struct proc_status {
	uint32_t tgid;
	uint32_t innermost_pid; /* as the process sees itself */
	uint32_t uid;		/* the one that owns the files it makes */
	uint64_t resident_bytes, mapped_bytes;
	uint64_t anonymous_bytes; /* among the resident ones */
	uint64_t page_table_bytes;
	uint64_t hugetlb_bytes; /* not among the resident ones */
	uint8_t thp_disabled;	/* enum answer */
};

int proc_read_status(uint32_t pid, struct proc_status *status);

/* A mapping, with the figures of smaps if those were asked for. */
struct proc_mapping {
	struct area area; /* its name lasts only for the visit */
	bool file_backed; /* shared memory is too */
	uint64_t resident_bytes, huge_bytes;
	uint64_t cow_bytes;	  /* as in struct page_extent */
	uint64_t lazy_free_bytes; /* resident, but given up with MADV_FREE; nothing says where */
	bool thp_eligible, advised_huge, advised_not_huge;
};

/* Its address and file offset differ within a region, so no huge page can be mapped there. */
bool proc_mapping_is_misaligned(const struct proc_mapping *mapping, uint64_t region_bytes);

typedef void proc_mapping_visitor(void *context, const struct proc_mapping *mapping);

/* In address order. With `measure` the kernel walks all page tables, which takes longer. */
int proc_each_mapping(uint32_t pid, bool measure, proc_mapping_visitor *visit, void *context);
/* The same with no figures, and for no more than the `most` lowest. */
int proc_first_mappings(uint32_t pid, size_t most, proc_mapping_visitor *visit, void *context);

/* Our name for a mapping that the kernel calls `name`: cuts " (deleted)" off in place. */
const char *area_name_of(char *name);
