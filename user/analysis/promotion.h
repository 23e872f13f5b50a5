/*
 * The plan of a promotion or of its reverse, and then its result. host/promotion.h makes, applies
 * and frees one.
 */
#pragma once

#include "analysis/advice.h"
#include "process/memory.h"
#include "process/procfs.h"

enum promotion_action {
	ACTION_PROMOTE,
	ACTION_TRIAL, /* promotes half of one service's data, and splits it again */
	ACTION_UNDO,
	ACTION_DEMOTE,
};

static inline bool action_only_splits(enum promotion_action action)
{
	return action == ACTION_UNDO || action == ACTION_DEMOTE;
}

struct promotion_request {
	enum promotion_action action;
	uint64_t budget_bytes;
	uint32_t pid;	    /* unless 0, only what this process uses */
	bool takes_sampled; /* all sampled data on base pages stands in for the advice */
};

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
	SKIP_CANNOT_COLLAPSE,
	SKIP_INTERRUPTED,
	/* Of a split alone. */
	SKIP_NOT_HUGE,
	SKIP_WAS_HUGE,
	SKIP_SHARED,
	SKIP_UNSEEN,
	SKIP_HUGETLB,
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
	int segment_fd;		/* of planned shared memory, by segment_open(); else 0 or less */
	uint64_t segment_bytes; /* that exist in it, whoever maps them */
};

struct promotion_region {
	uint64_t start;
	struct live_mapping *mapping;
	uint64_t added_bytes;	  /* not resident, copy-on-write, or given up with MADV_FREE */
	uint64_t lazy_free_bytes; /* of those */
	bool is_control;	  /* a trial leaves it on base pages */
	bool was_collapsed, was_split;
};

/* Which memory a region is, whoever maps it and wherever. */
struct region_place {
	uint64_t device, inode, offset; /* for a process's own memory: 0, its pid, the address */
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
	uint64_t split_bytes;	  /* that were then seen not to be huge */
	int split_error;	  /* as `error`; -EAGAIN where the kernel only claimed success */
};

/* A live process through which we act. */
struct promotion_target {
	uint32_t pid;
	char comm[16];
	uint64_t start_ticks;
	uint64_t region_bytes;
	VEC(const struct advice *) advice;
	char *refusal;	/* why it is left alone, or NULL */
	bool has_ended; /* or its pid is another's */
	int pidfd, pagemap_fd;
	int memory_fd; /* for a trial; else -1 */
	bool thp_disabled;
	VEC(struct live_mapping) mappings;
	struct memory_cgroup cgroup;
	cgroup_limit_list limits;	     /* with the room that the plan leaves */
	struct shortage shortage;	     /* the first */
	uint64_t added_bytes;		     /* by the plan; once applied, by the collapses */
	uint64_t lazy_free_bytes;	     /* of those */
	uint64_t segment_added_bytes;	     /* of those, to segments with their own allowance */
	struct process_memory before, after; /* the plan and promotion_apply() */
};

/* It borrows from the advice. */
struct promotion {
	struct promotion_request request; /* a trial with no advice sets `takes_sampled` */
	const char *service;		  /* the name of the one that a trial takes */
	advice_list sampled;
	VEC(struct promotion_target) targets;
	VEC(struct promotion_step) steps; /* hottest first */
	uint64_t bytes;
	/* Hot, and left out by the advice, by the plan or at the last moment. */
	uint64_t left_out_bytes[SKIP_COUNT];
	uint64_t huge_again_bytes; /* split, and huge once more by the end */
	bool applied;
};

static inline struct region_place region_place_of(const struct promotion_target *target,
						  const struct promotion_region *region)
{
	const struct area *area = &region->mapping->seen.area;

	if (!region->mapping->seen.file_backed)
		return (struct region_place){ 0, target->pid, region->start };
	return (struct region_place){ area->device, area->inode,
				      region->start - area->start + area->file_offset };
}
