#include "output/share.h"

void share_add(struct share *share, const struct query_group *group)
{
	struct key_value tlb = group->values[KEY_TLB];

	totals_add(&share->totals, &group->totals);
	share->tlb_measured_weight += tlb.known ? totals_accesses(&group->totals) : 0;
	share->tlb_miss_weight += tlb.number == ANSWER_NO ? totals_accesses(&group->totals) : 0;
}

void share_add_hardware_columns(struct grid *grid)
{
	grid_column(grid, "Latency", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(grid, "TLB miss", GRID_RIGHT | GRID_OPTIONAL);
}

void share_add_hardware_cells(struct grid *grid, const struct share *share)
{
	double missed = percent_of(share->tlb_miss_weight, share->tlb_measured_weight);

	if (share->totals.latency_samples)
		grid_cell(grid, STYLE_PLAIN, "%.0f", totals_latency(&share->totals));
	else
		grid_text(grid, STYLE_PLAIN, NULL);
	if (share->tlb_measured_weight)
		grid_text(grid, missed >= 10 ? STYLE_BAD : STYLE_PLAIN,
			  share->tlb_miss_weight ? format_percent(missed).text : "0%");
	else
		grid_text(grid, STYLE_PLAIN, NULL);
}

void share_list_add(struct share_list *list, size_t most, const char *word, double percent)
{
	size_t used = strlen(list->text);

	if (list->count >= most || (list->count && percent < 0.5))
		return;
	snprintf(list->text + used, sizeof(list->text) - used, "%s%s %s", used ? ", " : "", word,
		 format_percent(percent).text);
	for (char *dash = list->text + used; (dash = strchr(dash, '-'));)
		*dash = ' ';
	list->count++;
}
