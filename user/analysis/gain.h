/* What huge pages save of the time spent on accesses. docs/huge-pages.md explains the model. */
#pragma once

#include "analysis/heat.h"

/* The share of time saved on random accesses within a footprint. */
struct gain_point {
	double log_bytes;
	double chase, gather;
};

enum {
	GAIN_POINTS = 32
};

struct gain_model {
	bool calibrated;
	double reach_bytes; /* of the TLB, on base pages */
	struct gain_point points[GAIN_POINTS];
	size_t count;
};

/* Whole percents of a process's CPU time. */
struct gain_range {
	int low, high;
};

/* From the profile's calibration of the run's machine, or else from typical figures. */
void gain_model_init(struct gain_model *model, const struct profile *profile,
		     const struct profile_run *run);
/* 0 to 1. `chased` is the share of the time that goes to misses which cannot overlap. */
double gain_on_data(const struct gain_model *model, double footprint_bytes, double chased);
/* The same where so many processes take turns, each with page tables of its own for the data. */
double gain_on_shared_data(const struct gain_model *model, double footprint_bytes, double chased,
			   double page_tables);
/* What that becomes in a program which spends only `share` of its time on such accesses. */
double gain_amid_other_work(double gain, double share);
/* What sparing the kernel this share of a program's time saves in all, for each part of it. */
double gain_per_kernel_share(double share);
double gain_on_code(const struct profile_run *run, double footprint_bytes);
/* The range that goes with an estimate from 0 to 1. */
struct gain_range gain_range_of(double gain, bool calibrated);
/* The same for time that was seen to go to huge pages. */
struct gain_range gain_range_of_demotion(double gain);
uint64_t tlb_reach_bytes(const struct profile_run *run);
/* The share of each region's pages that is in use, from how often samples met on one page. */
double share_of_pages_used(const struct mapping_heat *mapping, struct region_span regions);
