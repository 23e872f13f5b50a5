/* What `promote` and `demote` share: from a snapshot to a plan, and on to its result. */
#pragma once

#include "analysis/promotion.h"
#include "cli/report_options.h"

struct acting_options {
	struct filter where;
	uint64_t budget_bytes, pid;
	bool yes, takes_sampled;
	uint64_t phase_ns; /* of a trial */
	enum format format;
};

/* --where, --pid, --budget, --yes and --format, for a struct acting_options. */
extern const struct option_spec acting_option_specs[];

/* Frees the options' filter. The exit status, or -errno once logged. */
int acting_run(enum promotion_action action, struct acting_options *options, struct operands paths);
