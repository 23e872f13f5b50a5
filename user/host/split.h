/*
 * Splitting huge pages of live processes. MADV_COLD on a part of one splits it if the kernel can,
 * and reports success either way, so each page is looked at afterwards. A split adds no memory.
 */
#pragma once

#include "analysis/promotion.h"

/* Why a split would do nothing to the region as it is now, if it would. */
enum skip_reason split_judge(const struct promotion_target *target,
			     const struct promotion_region *region);
/* Splits what is planned or, after a trial, what was collapsed. */
void split_apply(struct promotion *promotion);
