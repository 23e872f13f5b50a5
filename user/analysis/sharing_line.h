/* Inside the sharing analysis: what grouping accesses into lines hands to the judging of one. */
#pragma once

#include "analysis/sharing_finder.h"

/* Adds the line to the result, if these accesses, sorted by address, show contention. */
void sharing_consider_line(const struct line_finder *finder, struct run_of_accesses run);
void sharing_line_free(struct sharing_line *line);
/* Heaviest first: by snoops, and by weight where they are equal or there are none. */
int sharing_compare_counts(const struct sharing_counts *a, const struct sharing_counts *b);
