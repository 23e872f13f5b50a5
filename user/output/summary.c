/* The default report: one screen that needs no options. */
#include "output/summary.h"

#include <string.h>

#include "output/advice_output.h"
#include "output/heading.h"
#include "output/writer.h"
#include "profile/busiest.h"

struct summary {
	const struct report_options *options;
	struct query *pages, *data;
	struct busiest busiest;
};

void share_add(struct share *share, const struct query_group *group)
{
	struct key_value tlb = group->values[KEY_TLB];

	totals_add(&share->totals, &group->totals);
	share->tlb_measured_weight += tlb.known ? group->totals.weight : 0;
	share->tlb_miss_weight += tlb.number == ANSWER_NO ? group->totals.weight : 0;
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

static void *summary_create(const struct report_options *options)
{
	struct summary *summary = mem_alloc(1, sizeof(*summary));

	summary->options = options;
	summary->pages = query_create(SUMMARY_PAGE_KEYS, &options->where);
	summary->data = query_create(SUMMARY_DATA_KEYS, &options->where);
	summary->data->is_bounded = true;
	busiest_init(&summary->busiest, &options->where);
	return summary;
}

static void summary_add(void *state, const struct profile *profile)
{
	struct summary *summary = state;

	query_add(summary->pages, profile);
	query_add(summary->data, profile);
	busiest_add(&summary->busiest, profile);
}

static void print_omissions(const struct summary *summary, FILE *out)
{
	const struct dropped *dropped = &summary->busiest.dropped;
	uint64_t other = query_weight_of_other(summary->data);

	if (other)
		text_paragraph(out, "  ",
			       "To save memory, the lightest rows count as " QUERY_OTHER
			       ": %s in all. --sort names them.",
			       format_percent(percent_of(other, summary->data->total.weight)).text);
	if (dropped->samples)
		text_paragraph(
			out, "  ",
			"To save memory, the advice covers only %s processes, with %s of the samples.",
			format_count(summary->busiest.profile->processes.count).text,
			format_percent(100 - percent_of(dropped->samples, dropped->of_samples))
				.text);
}

static void summary_write(void *state, FILE *out)
{
	struct summary *summary = state;

	heading_print(summary->pages, out);
	if (!summary->pages->total.samples)
		return;
	summary_print_pages(summary->pages, summary->data, out);
	summary_print_hot_data(summary->data, summary->options, out);
	fputc('\n', out);
	summary_print_levels(summary->pages, out);
	summary_print_coverage(summary->data, out);
	busiest_finish(&summary->busiest);
	advice_write_headline(out, summary->busiest.profile);
	print_omissions(summary, out);
}

static void summary_destroy(void *state)
{
	struct summary *summary = state;

	query_destroy(summary->pages);
	query_destroy(summary->data);
	busiest_clear(&summary->busiest);
	free(summary);
}

const struct report_writer summary_writer = {
	PART_FRAMES | PART_STACKS | PART_REGIONS,
	summary_create,
	summary_add,
	summary_write,
	summary_destroy,
};
