/* The sections of the default report. Each prints a blank line and itself, or nothing. */
#pragma once

#include <stdio.h>

#include "analysis/hot_data.h"
#include "analysis/overlap.h"
#include "output/report.h"

/* The keys of the query `pages`. Those of `data` are HOT_DATA_KEYS. */
#define SUMMARY_PAGE_KEYS                                                                          \
	KEYS(KEY_PAGE_SIZE, KEY_CODE_PAGE_SIZE, KEY_PAGE_MISS, KEY_BACKING, KEY_OP, KEY_TLB,       \
	     KEY_LEVEL, KEY_HIT, KEY_REMOTE, KEY_KERNEL_WORK)

enum {
	SUMMARY_COLUMNS = 120
};

void summary_print_pages(const struct query *pages, const struct query *data, FILE *out);
void summary_print_hot_data(const struct query *data, const struct report_options *options,
			    FILE *out);
/* These lines end the report, with no blank line. */
void summary_print_levels(const struct query *pages, FILE *out);
/* With no `options`, it gives no command. */
void summary_print_locality(const struct query *data, const struct overlaps *overlaps,
			    const struct report_options *options, FILE *out);
void summary_print_kernel_work(const struct query *pages, FILE *out);
void summary_print_coverage(const struct query *data, const struct names *contained, FILE *out);
/* Gathers `contained`: the debug packages that belong in a container. */
void summary_note_contained(struct names *packages, const struct profile *profile);
