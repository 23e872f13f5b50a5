/* Which memory to put on huge pages, which to take off them, and why not. */
#pragma once

#include "analysis/gain.h"
#include "analysis/page_runs.h"
#include "process/lineage.h"

enum advice_action {
	ADVICE_PROMOTE,
	ADVICE_DEMOTE,
};

enum advice_target {
	ADVICE_DATA,
	ADVICE_CODE,
};

/* `promote` adds to a process's memory at most one part in this many. */
#define GROWTH_DIVISOR 10

/* Whole regions of one mapping. */
struct advice_range {
	uint64_t start, end;
	const struct mapping_heat *mapping;
	double heat; /* the run's weight per byte, which compares between processes */
};

typedef VEC(char *) sentence_list;

/* For one memory object: a file, a segment, or a process's own memory. */
struct advice {
	const struct process_heat *process; /* its busiest user, whose addresses the ranges are */
	const struct memory_object *object; /* NULL for that process's own memory */
	enum advice_action action;
	enum advice_target target;
	VEC(struct advice_range) ranges; /* hottest first; to demote, by address */
	uint64_t bytes;
	/* Memory that promoting adds, or the most that demoting can give back. */
	uint64_t memory_bytes;
	uint64_t lazy_free_bytes; /* of those, the most that is resident but given up with MADV_FREE
				   */
	uint64_t pool_added_bytes; /* what `remedy` adds, where that is a hugetlb pool */
	bool memory_known;
	/* Shares of the time of all its users, 0 to 1. */
	double share;		/* on accesses in the ranges */
	double kernel_share;	/* on the kernel's work for them */
	double estimate;	/* the gain */
	struct gain_range gain; /* for cold memory, the most that it may cost: low <= high = 0 */
	bool is_harm;		/* a demotion that saves time; any other gives memory back */
	bool calibrated;
	VEC(const char *) types; /* busiest first */
	char *reason;
	char *remedy; /* the first lasting one of `how`, in a few words; NULL if none is known */
	sentence_list how, warnings;
};

typedef VEC(struct advice) advice_list;

static inline uint64_t advice_users_weight(const struct advice *advice)
{
	return advice->object ? advice->object->weight : advice->process->weight;
}

/* What to do with the data of a process or a service, or why nothing. */
enum verdict {
	VERDICT_PROMOTE,
	VERDICT_TOO_FEW_SAMPLES,
	VERDICT_FAULTS_ONLY,
	VERDICT_NO_ADDRESSES,
	VERDICT_ALREADY_HUGE,
	VERDICT_SEQUENTIAL,
	VERDICT_SMALL_WORKING_SET,
	VERDICT_TLB_HITS,
	VERDICT_SMALL_MAPPINGS,
	VERDICT_SMALL_GAIN,
	VERDICT_COPY_ON_WRITE,
	VERDICT_SPARSE,
	VERDICT_NO_PAGE_SIZES,
	VERDICT_CANNOT_TELL,
	VERDICT_DEMOTE,
	VERDICT_COUNT,
};

/* Hot memory that is not advised, since huge pages there would cost too much memory. */
struct left_alone {
	uint64_t bytes;
	uint64_t added_bytes;	  /* the most that promoting it would add */
	double share, gain;	  /* of the process's time */
	uint64_t lazy_free_bytes; /* of `added_bytes` */
};

/* Why huge pages would not save a part of the time. */
enum cause {
	CAUSE_ALREADY_HUGE,
	CAUSE_SEQUENTIAL,
	CAUSE_TLB_HITS,
	CAUSE_SMALL_WORKING_SET,
	CAUSE_SMALL_MAPPINGS,
	CAUSE_BEYOND_REACH, /* they would, but only some of it */
	CAUSE_NO_ADDRESS,
	CAUSE_NO_PAGE_SIZE,
	CAUSE_TOO_FEW_SAMPLES,
	CAUSE_UNPLACED_FAULTS, /* and page-table work, where nothing tells of which memory */
	CAUSE_UNSORTED_KERNEL, /* in a recording with no kernel_work */
	CAUSE_KERNEL,	       /* its other work */
	CAUSE_NO_ACCESS,
	CAUSE_COUNT,
};

/* What is found of a process's data, or a service's. Shares are of its time. */
struct judgement {
	enum verdict verdict;
	char *reason;		/* NULL with VERDICT_PROMOTE and VERDICT_DEMOTE */
	bool gain_known;	/* not where the verdict is that pgbpf cannot tell */
	struct gain_range gain; /* of putting all its data on huge pages; to demote, of that */
	bool calibrated;
	double possible, advised, harm; /* gains: on all its data, on the advised, of a demotion */
	double kernel_gain;		/* of `possible` */
	double causes[CAUSE_COUNT];
	double within_reach_bytes, beyond_reach_bytes; /* in use; for a service, by the busiest */
	double kernel_memory_share;
	struct left_alone cow, sparse, small; /* `small` holds no whole region */
};

struct finding {
	const struct process_heat *process;
	struct judgement is;
};

struct service_finding {
	const struct service *service;
	const struct process_heat *busiest;
	pid_list pids; /* in order */
	struct judgement is;
	double cores; /* that it kept busy; 0 where the samples are not of time */
	uint64_t added_bytes;
	bool added_known, kernel_memory_known;
	bool has_memory; /* a mapping of it is known */
	char *remedy;	 /* as in struct advice */
};

static inline bool service_is_light(const struct service_finding *finding)
{
	return finding->service->totals.samples < LEAST_JUDGED_SAMPLES;
}

/* It borrows from the profile, and must not move. */
struct advice_report {
	struct heat heat;
	VEC(struct finding) findings;	      /* one for each of heat.processes, in their order */
	advice_list advice;		      /* by the time that they save; then for cold memory */
	VEC(struct service_finding) services; /* likewise; then the busiest */
};

/* What the commands in the advice need, so that they act on the same processes and no others. */
struct advice_input {
	const char *path; /* from which `promote` and `demote` would load the profile; or NULL */
	const char
		*conditions; /* the --where options that narrowed it; NULL if none can be typed */
	bool is_read_later;  /* by when a pid may be another process's */
};

void advice_report_init_from(struct advice_report *report, const struct profile *profile,
			     struct advice_input input);

static inline void advice_report_init(struct advice_report *report, const struct profile *profile)
{
	advice_report_init_from(report, profile, (struct advice_input){ 0 });
}

void advice_report_deinit(struct advice_report *report);

const char *advice_action_name(enum advice_action action);
const char *advice_target_name(enum advice_target target);
const char *verdict_name(enum verdict verdict);
/* The pids of those of its users that still ran, its own first. The caller frees them. */
pid_list advice_pids(const struct advice *advice);
/* False where the recording shows that `promote` would collapse none of it, or to no purpose. */
bool advice_can_collapse(const struct profile *profile, const struct advice *advice);
/* The time that says nothing either way, and so is in no gain. */
double unjudged_share(const struct judgement *judgement);
/* Where that is much of it, a sentence that the caller frees; else NULL. */
char *unjudged_reason(const struct judgement *judgement);
/* For VERDICT_COPY_ON_WRITE, _SPARSE or _SMALL_MAPPINGS: a sentence that the caller frees. */
char *left_alone_reason(const struct judgement *judgement, enum verdict verdict);
