/* The stretches of a process that huge pages would help, and by how much. */
#pragma once

#include "analysis/advice.h"

struct hot_range {
	const struct mapping_heat *mapping;
	uint64_t start, end; /* whole regions; equal where it holds none */
	double share;	     /* of the process's CPU time, on accesses */
	double kernel_share; /* the same, on the kernel's work that huge pages would spare */
	double used_bytes;
	/* What the process touches between two uses of one of these pages. */
	double footprint_bytes;
	double gain; /* as a share of the process's CPU time */
	bool misses_tlb;
	bool is_small;	     /* its mapping holds no whole region */
	uint64_t left_bytes; /* of it, that must stay on base pages: see advice_leave_alone() */
};

typedef VEC(struct hot_range) hot_range_list;

/* Fills an empty list, in no order. */
void hot_ranges_find(const struct profile *profile, const struct process_heat *process,
		     const struct gain_model *model, enum advice_target target,
		     hot_range_list *ranges);
/* Whether the process, or all that map this with it, have samples enough to judge it by. */
static inline bool mapping_can_be_judged(const struct process_heat *process,
					 const struct mapping_heat *mapping)
{
	return heat_all_samples(process, mapping) >= LEAST_JUDGED_SAMPLES;
}

/* The share of the process's CPU time that a cost stands for. */
double share_of_time(const struct process_heat *process, double cost);
