/* The sections of the default report. Each prints a blank line and itself, or nothing. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "output/grid.h"
#include "output/report.h"

/* The keys of the query that each section reads. */
#define SUMMARY_PAGE_KEYS                                                                          \
	KEYS(KEY_PAGE_SIZE, KEY_CODE_PAGE_SIZE, KEY_PAGE_MISS, KEY_BACKING, KEY_OP, KEY_TLB,       \
	     KEY_LEVEL, KEY_HIT, KEY_REMOTE)
#define SUMMARY_DATA_KEYS                                                                          \
	KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_VARIABLE, KEY_TYPE_MISS, KEY_MAPPING, KEY_DSO,     \
	     KEY_SYMBOL, KEY_CALLER, KEY_SRCLINE, KEY_PAGE_SIZE, KEY_OP, KEY_TLB)

enum {
	SUMMARY_COLUMNS = 120
};

void summary_print_pages(const struct query *pages, const struct query *data, FILE *out);
void summary_print_hot_data(const struct query *data, const struct report_options *options,
			    FILE *out);
/* These lines end the report, with no blank line. */
void summary_print_levels(const struct query *pages, FILE *out);
void summary_print_coverage(const struct query *data, FILE *out);

/* The weight of some samples, and what hardware measured of them. */
struct share {
	struct totals totals;
	uint64_t tlb_measured_weight, tlb_miss_weight;
};

void share_add(struct share *share, const struct query_group *group);
/* Two columns that show only where they are measured, and their cells. */
void share_add_hardware_columns(struct grid *grid);
void share_add_hardware_cells(struct grid *grid, const struct share *share);

/* "a 3%, b 1%": the parts of a whole that are worth a mention. */
struct share_list {
	char text[512];
	size_t count;
};

/* Keeps the first `most`. Dashes in a `word` become spaces. */
void share_list_add(struct share_list *list, size_t most, const char *word, double percent);

/* No machine has base pages above 64K. */
static inline bool page_is_huge(uint64_t bytes)
{
	return bytes > (64 << 10);
}

static inline bool is_kernel_memory(struct key_value mapping)
{
	return mapping.known && strcmp(mapping.text, "[kernel]") == 0;
}
