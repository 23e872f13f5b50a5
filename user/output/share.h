/* Shares of samples as the summary shows them: in the cells of a table, or in a sentence. */
#pragma once

#include "output/grid.h"
#include "profile/query.h"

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
