/* Which memory to put on huge pages, which to take off them, and why not. */
#pragma once

#include "analysis/gain.h"
#include "analysis/page_runs.h"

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

struct advice {
	const struct process_heat *process;
	enum advice_action action;
	enum advice_target target;
	VEC(struct advice_range) ranges; /* hottest first; to demote, by address */
	uint64_t bytes;
	/* Memory that promoting adds, or the most that demoting can give back. */
	uint64_t memory_bytes;
	uint64_t lazy_free_bytes; /* of those, the most that is resident but given up with MADV_FREE
				   */
	bool memory_known;
	double share;		/* of the process's time or accesses, in the ranges: 0 to 1 */
	double estimate;	/* the gain, 0 to 1 */
	struct gain_range gain; /* to demote, the most that it may cost: low <= high = 0 */
	bool calibrated;
	VEC(const char *) types; /* busiest first */
	char *reason;
	sentence_list how, warnings;
};

/* Why a process's data gets no promotion. */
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
};

/* Hot memory that is not advised, since huge pages there would cost too much memory. */
struct left_alone {
	uint64_t bytes;
	uint64_t added_bytes;	  /* the most that promoting it would add */
	double share, gain;	  /* of the process's time */
	uint64_t lazy_free_bytes; /* of `added_bytes` */
};

struct finding {
	const struct process_heat *process;
	enum verdict verdict;
	char *reason;		/* NULL with VERDICT_PROMOTE */
	bool gain_known;	/* not with too few samples, faults or no addresses */
	struct gain_range gain; /* of putting all its data on huge pages */
	bool calibrated;
	struct left_alone cow, sparse; /* of data and code */
};

/* It borrows from the profile, and must not move. */
struct advice_report {
	struct heat heat;
	VEC(struct finding) findings; /* one for each of heat.processes, in their order */
	VEC(struct advice) advice;    /* promotions, by the time that they save; then demotions */
};

void advice_report_init(struct advice_report *report, const struct profile *profile);
void advice_report_deinit(struct advice_report *report);

const char *advice_action_name(enum advice_action action);
const char *advice_target_name(enum advice_target target);
const char *verdict_name(enum verdict verdict);
/* For VERDICT_COPY_ON_WRITE or VERDICT_SPARSE: a sentence that the caller frees. */
char *left_alone_reason(const struct finding *finding, enum verdict verdict);
