/*
 * Collapsing the advised ranges of live processes into huge pages, without harm. Each region is
 * measured when it is planned and again just before its collapse, and promotion_rules.h judges it.
 */
#pragma once

#include "analysis/promotion.h"
#include "process/procfs.h"

/* These give 0, or -errno once logged. The check passes if any run of the profile is of that boot.
 */
int promotion_read_boot(char boot_id[BOOT_ID_BYTES]);
int promotion_check_boot(const struct profile *profile, const char *boot_id);
/* 0 if the kernel collapses pages on request, or else -errno once logged. */
int promotion_check_kernel(void);
/* Checks each process and its mappings as they are now, and changes nothing. */
void promotion_plan(struct promotion *promotion, const struct advice_report *report,
		    struct promotion_request request);
/*
 * Stops when the kernel first refuses for want of memory, or once `stop_fd` is readable, which may
 * be -1. What it did stays in the steps and targets. 0, or -errno once logged if it cannot try.
 */
int promotion_apply(struct promotion *promotion, int stop_fd);
void promotion_deinit(struct promotion *promotion);
