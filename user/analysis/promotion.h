/* The plan of a promotion, and then its result. host/promotion.h makes, applies and frees one. */
#pragma once

#include "analysis/advice.h"
#include "process/memory.h"
#include "process/procfs.h"

/* Why a region stays as it is. */
enum skip_reason {
	SKIP_NONE,
	SKIP_UNMAPPED,
	SKIP_ALREADY_HUGE,
	SKIP_THP_DISABLED,
	SKIP_MADV_NOHUGEPAGE,
	SKIP_MISALIGNED,
	SKIP_OVER_BUDGET,
	SKIP_COPY_ON_WRITE,
	SKIP_SPARSE,
	SKIP_OVER_GROWTH,
	SKIP_NO_HEADROOM,
	SKIP_UNKNOWN_HEADROOM,
	SKIP_AFTER_REFUSAL,
	SKIP_COUNT,
};

/* A mapping as it was when the plan was made. */
struct live_mapping {
	struct proc_mapping seen; /* owns its name */
	/*
	 * Nothing says where its MADV_FREE pages are, so each region that is taken counts as full
	 * of them until all are counted. No set of regions then adds more than was counted for it.
	 */
	uint64_t lazy_free_counted_bytes;
};

struct promotion_region {
	uint64_t start;
	struct live_mapping *mapping;
	uint64_t added_bytes;	  /* not resident, copy-on-write, or given up with MADV_FREE */
	uint64_t lazy_free_bytes; /* of those */
};

/* A limit that had too little room. */
struct shortage {
	struct cgroup_limit limit;
	uint64_t needed_bytes; /* 0 if there was none */
};

struct promotion_step {
	size_t target; /* index in promotion.targets */
	enum advice_target kind;
	uint64_t start, end;
	VEC(struct promotion_region) regions;
	uint64_t added_bytes;	  /* as planned */
	uint64_t collapsed_bytes; /* for which the kernel reported success */
	int error;		  /* -errno of the last region that failed */
};

struct promotion_target {
	const struct process_heat *process;
	char *refusal; /* why it is left alone, or NULL */
	int pidfd, pagemap_fd;
	bool thp_disabled;
	VEC(struct live_mapping) mappings;
	struct memory_cgroup cgroup;
	struct shortage shortage;	     /* the first */
	uint64_t added_bytes;		     /* by the plan; once applied, by the collapses */
	uint64_t lazy_free_bytes;	     /* of those */
	struct process_memory before, after; /* the plan and promotion_apply() */
};

/* It borrows from the advice. */
struct promotion {
	VEC(struct promotion_target) targets;
	VEC(struct promotion_step) steps; /* hottest first */
	uint64_t bytes;
	/* Hot, and left out by the advice, by the plan or at the last moment. */
	uint64_t left_out_bytes[SKIP_COUNT];
	bool applied;
};
