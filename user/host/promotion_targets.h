/* The live processes that a piece of advice is about, and where its memory lies in them now. */
#pragma once

#include "analysis/promotion.h"

typedef VEC(size_t) target_list; /* indexes in promotion.targets */

/*
 * Opens those to act through: one user of a memory object, or each sibling that runs. If none can
 * serve, the list has a refused one, or with `spares_refusal` is empty. The caller frees it.
 */
target_list targets_of(struct promotion *promotion, const struct advice_report *report,
		       const struct advice *advice, bool spares_refusal);
void target_deinit(struct promotion_target *target);
/* 0 or -errno. */
int target_madvise(const struct promotion_target *target, uint64_t start, uint64_t bytes,
		   int advice);

/* Whether the process was sampled as a user of that memory, or maps it now. */
bool advice_concerns(const struct advice_report *report, const struct advice *advice, uint32_t pid);
/* Appends the pids of its users that run now, and for a memory object those of their founders. */
void advice_add_live_pids(const struct advice_report *report, const struct advice *advice,
			  pid_list *pids);

struct live_range {
	uint64_t start, end;
	uint64_t distance; /* from the addresses of the advice */
};

/* The whole regions of an advised range that lie in a live mapping. False if there are none. */
bool live_range_in(const struct area *now, const struct profile *profile,
		   const struct advice *advice, const struct advice_range *range,
		   struct live_range *part);
