/* How far a share, or an amount of CPU time, may move though the program does the same. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * More samples do not make two runs alike: neighbours, clock speed and page placement change what
 * each access costs. This is the standard deviation, between runs, of the log odds of a share.
 */
#define DRIFT 0.1
/* Interrupts, or a host that pages the guest in, may add this much to any row of one run. */
#define DISTURBANCE_PERCENT 2.0
/* The standard deviation of the CPU time that one piece of work takes, as a part of it. */
#define CPU_DRIFT 0.05

/* How a side's weights become amounts of CPU, and how sure those are. */
struct cpu_scale {
	double per_ns, per_sample;
	double runs;  /* that drift each on their own */
	double drift; /* of one */
	double lost;  /* the amount that lost samples would have added to some row */
};

/* In seconds a run or in cores, by the scales. */
struct cpu_change {
	double old, new;
	double noise; /* the largest change that noise would explain */
	bool significant;
};

/* The standard deviations that keep a false alarm among so many tests rare. */
double noise_z(double tests);
/* The largest change, in points, that noise would explain. The samples are those of the wholes. */
double noise_of_share(double old_percent, double old_samples, double new_percent,
		      double new_samples, double z);
/* `drift` is what a row has on top of that of the whole. A side with no samples proves nothing. */
struct cpu_change noise_judge_cpu(const struct cpu_scale *old, uint64_t old_ns,
				  const struct cpu_scale *new, uint64_t new_ns, double drift,
				  double disturbance, double z);
