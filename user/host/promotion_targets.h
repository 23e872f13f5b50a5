/* Opening the live processes through which a promotion or a split acts. */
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
