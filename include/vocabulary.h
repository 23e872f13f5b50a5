/* The values that describe a sample. Snapshots store them: append only. 0 is always "unknown". */
#pragma once

enum access_op {
	OP_UNKNOWN,
	OP_LOAD,
	OP_STORE,
	OP_RMW,
	OP_STACK, /* push, pop, call, return, canary */
	OP_NONE,  /* no memory access that we can name */
	OP_PREFETCH,
};

enum address_quality {
	ADDRESS_UNKNOWN,
	ADDRESS_EXACT,
	ADDRESS_ESTIMATED, /* the next node of a pointer chase stands in for this one */
	ADDRESS_LIKELY,	   /* at a join, where one way in is probable */
};

enum page_size_from {
	PAGE_FROM_UNKNOWN,
	PAGE_FROM_KERNEL,
	PAGE_FROM_WALK,
	PAGE_FROM_LOOKUP, /* some time after the sample */
};

enum backing {
	BACKING_UNKNOWN,
	BACKING_BASE,
	BACKING_MTHP,
	BACKING_THP,
	BACKING_HUGETLB,
};

/* Why a sample has no data page size. */
enum page_miss {
	PAGE_MISS_NONE,
	PAGE_MISS_NO_ACCESS,
	PAGE_MISS_BRANCH_TARGET, /* the instruction that ran before is not known */
	PAGE_MISS_ADDRESS_OVERWRITTEN,
	PAGE_MISS_NOT_PRESENT,
	PAGE_MISS_NO_CODE,	       /* the instruction could not be read or decoded */
	PAGE_MISS_NO_RECIPE,	       /* new code, while the loader was behind */
	PAGE_MISS_AMBIGUOUS_CODE,      /* equal bytes decode differently in two places */
	PAGE_MISS_UNSUPPORTED_ADDRESS, /* a gather, or a segment whose base we lack */
	PAGE_MISS_PROCESS_GONE,
	PAGE_MISS_NO_WALK,	/* page tables cannot be read on this machine */
	PAGE_MISS_NO_ADDRESS,	/* the PMU or the recording gave none */
	PAGE_MISS_NOT_RECORDED, /* a recording with addresses and no page sizes */
	PAGE_MISS_GUEST,	/* the address is a virtual machine's */
	PAGE_MISS_HASHED,	/* kernel memory that only POWER's hash table maps */
};

enum type_from {
	TYPE_FROM_UNKNOWN,
	TYPE_FROM_DWARF,
	TYPE_FROM_BTF,
	TYPE_FROM_OBJECT,
};

/* Why a sample has no type. */
enum type_miss {
	TYPE_MISS_NONE,
	TYPE_MISS_NO_ACCESS,
	TYPE_MISS_BRANCH_TARGET,
	TYPE_MISS_STACK_OPERATION,
	TYPE_MISS_NO_CODE,
	TYPE_MISS_NO_DEBUG_INFO,
	TYPE_MISS_BAD_DEBUG_INFO, /* damaged, or beyond the worker's limits */
	TYPE_MISS_JIT,
	TYPE_MISS_NO_VARIABLE,	   /* nothing tells what the base register holds */
	TYPE_MISS_VOID_POINTER,	   /* it is a void *, or an integer, with no cast in sight */
	TYPE_MISS_PATHS_DISAGREE,  /* it has different types on different paths */
	TYPE_MISS_OUTSIDE_TYPE,	   /* the offset lies outside the type that it points to */
	TYPE_MISS_UNKNOWN_OFFSET,  /* the type is known, and the place in it is not */
	TYPE_MISS_INCOMPLETE_TYPE, /* declared, and defined nowhere in the debug info */
	TYPE_MISS_STACK_TEMPORARY, /* a stack slot that belongs to no variable */
	TYPE_MISS_UNNAMED_DATA,	   /* a literal, or a global with no debug info */
	TYPE_MISS_TOO_LARGE,	   /* a limit cut the analysis of its function short */
	TYPE_MISS_UNREAD,	   /* naming was cut short, through no fault of the binary's */
	TYPE_MISS_FOLDED,	   /* several functions share this code */
};

/* What the kernel was doing for memory. */
enum kernel_work {
	KERNEL_WORK_NONE,
	KERNEL_WORK_FAULT,
	KERNEL_WORK_ZEROING,
	KERNEL_WORK_COPY,
	KERNEL_WORK_PAGE_TABLES,
	KERNEL_WORK_COMPACTION,
	KERNEL_WORK_COLLAPSE,
	KERNEL_WORK_RECLAIM,
	KERNEL_WORK_COUNT,
};

/* What the heat of a region counts. That of faults is the kernel's time on them. */
enum region_kind {
	REGION_DATA,
	REGION_CODE,	     /* instruction fetches */
	REGION_BASE_FAULTS,  /* for a base page that was not mapped */
	REGION_HUGE_FAULTS,  /* for a new huge page */
	REGION_OTHER_FAULTS, /* on a page that has an entry: copy-on-write, swap, NUMA hints */
	REGION_KINDS,
};

enum image_kind {
	IMAGE_FILE,
	IMAGE_KERNEL, /* vmlinux, modules and BPF programs */
	IMAGE_JIT,    /* anonymous executable memory */
	IMAGE_VDSO,
};

/* How the address of an access moves from one turn of its loop to the next. */
enum access_pattern {
	PATTERN_UNKNOWN,
	PATTERN_FIXED,
	PATTERN_STRIDE,
	PATTERN_CHASE,	 /* it comes from an earlier turn's load */
	PATTERN_INDEXED, /* it is computed or loaded, with no constant step */
	PATTERN_RUNS,	 /* a stride whose start or end the data choose, so it may be short */
};

enum {
	/* So short a run is over before a prefetcher helps, wherever it began. */
	SHORT_RUN_BYTES = 1024,
};

/* What the addresses of a code location say about its time. */
enum locality {
	LOCALITY_UNKNOWN,
	LOCALITY_CACHED, /* too little data to miss */
	LOCALITY_STREAM,
	LOCALITY_SCATTERED,
	LOCALITY_CONTENDED,
};

enum memory_level {
	LEVEL_UNKNOWN,
	LEVEL_L1,
	LEVEL_LFB,
	LEVEL_L2,
	LEVEL_L3,
	LEVEL_L4,
	LEVEL_CACHE,
	LEVEL_RAM,
	LEVEL_PMEM,
	LEVEL_CXL,
	LEVEL_IO,
	LEVEL_UNCACHED,
};

enum snoop {
	SNOOP_UNKNOWN,
	SNOOP_NONE,
	SNOOP_HIT,
	SNOOP_MISS,
	SNOOP_HITM,
	SNOOP_PEER,
	SNOOP_FWD,
};

enum answer {
	ANSWER_UNKNOWN,
	ANSWER_NO,
	ANSWER_YES,
};

enum source {
	SOURCE_AUTO,
	SOURCE_TIMER,
	SOURCE_FAULTS,
	SOURCE_PEBS,
	SOURCE_IBS,
	SOURCE_SPE,
	SOURCE_MARKED, /* POWER's marked instructions */
};

/* Why a sample that was taken is in no row. */
enum loss {
	LOSS_MAP_FULL,
	LOSS_MAP_BUSY,
	LOSS_RING_FULL, /* perf's or SPE's buffer overflowed */
	LOSS_COUNT,
};

/* Each architecture: its value, its word in reports, and its table in user/arch/. */
#define ARCHITECTURES(X)                                                                           \
	X(ARCH_X86_64, "x86-64", x86_ops)                                                          \
	X(ARCH_ARM64, "arm64", arm64_ops)                                                          \
	X(ARCH_PPC64LE, "ppc64le", ppc64_ops)

#define ARCH_VALUE(id, word, ops) id,
enum arch {
	ARCH_UNKNOWN,
	ARCHITECTURES(ARCH_VALUE) ARCH_COUNT
};

/* What gives a process its memory. */
enum runtime {
	RUNTIME_UNKNOWN,
	RUNTIME_GLIBC,
	RUNTIME_JEMALLOC,
	RUNTIME_TCMALLOC,
	RUNTIME_MIMALLOC,
	RUNTIME_JVM,
	RUNTIME_GO,
};
