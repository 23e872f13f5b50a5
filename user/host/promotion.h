/* Collapsing the advised ranges of live processes into huge pages. */
#pragma once

#include "analysis/advice.h"

struct promotion_step {
	size_t target; /* index in promotion.targets */
	enum advice_target kind;
	uint64_t start, end;
	uint64_t added_bytes;	  /* not resident yet */
	uint64_t collapsed_bytes; /* for which the kernel reported success */
	int error;		  /* -errno of the last region that failed */
};

struct promotion_target {
	const struct process_heat *process;
	char *refusal; /* why it is left alone, or NULL */
	int pidfd;
	/* Of the whole process, read around promotion_apply(). */
	uint64_t huge_bytes_before, huge_bytes_after;
	uint64_t resident_bytes_before, resident_bytes_after;
};

/* It borrows from the advice. */
struct promotion {
	VEC(struct promotion_target) targets;
	VEC(struct promotion_step) steps; /* hottest first */
	uint64_t bytes;
	/* Advised, and left out. */
	uint64_t unmapped_bytes, already_huge_bytes, over_budget_bytes;
	bool applied;
};

/* 0 if every run of the profile is of this boot, or else -errno once logged. */
int promotion_check_boot(const struct profile *profile);
/* Checks each process and its mappings as they are now, and changes nothing. */
void promotion_plan(struct promotion *promotion, const struct advice_report *report,
		    uint64_t budget_bytes);
/* What the kernel did stays in the steps and targets. 0, or -errno once logged if it cannot try. */
int promotion_apply(struct promotion *promotion);
void promotion_deinit(struct promotion *promotion);
/* The likely cause of a step's error, and its cure. */
const char *promotion_error_text(int error);
