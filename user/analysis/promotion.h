/* The plan of a promotion, and then its result. host/promotion.h makes, applies and frees one. */
#pragma once

#include "analysis/advice.h"
#include "process/memory.h"

/* Why a region stays as it is. */
enum skip_reason {
	SKIP_NONE,
	SKIP_UNMAPPED,
	SKIP_ALREADY_HUGE,
	SKIP_OVER_BUDGET,
	SKIP_COPY_ON_WRITE,
	SKIP_SPARSE,
	SKIP_OVER_GROWTH,
	SKIP_NO_HEADROOM,
	SKIP_UNKNOWN_HEADROOM,
	SKIP_AFTER_REFUSAL,
	SKIP_COUNT,
};

struct promotion_region {
	uint64_t start;
	uint64_t added_bytes; /* not resident, or copy-on-write */
	bool file_backed;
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
	struct memory_cgroup cgroup;
	uint64_t added_bytes;		     /* by the plan; once applied, by the collapses */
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
