/* The default report: one screen that needs no options. */
#include "output/summary.h"

#include "analysis/hot_data.h"
#include "output/advice_output.h"
#include "output/changes_output.h"
#include "output/heading.h"
#include "output/text.h"
#include "output/writer.h"
#include "profile/busiest.h"

struct summary {
	const struct report_options *options;
	struct query *pages, *data;
	struct bounded_merge busiest;
	struct names contained_packages;
	struct overlaps overlaps;
	struct chronicle chronicle;
};

static void *summary_create(const struct report_options *options)
{
	struct summary *summary = mem_alloc(1, sizeof(*summary));

	summary->options = options;
	summary->pages = query_create(SUMMARY_PAGE_KEYS, &options->where);
	summary->data = query_create(HOT_DATA_KEYS, &options->where);
	summary->data->is_bounded = true;
	summary->pages->joins_pmu = summary->data->joins_pmu = true;
	bounded_merge_init(&summary->busiest, &options->where);
	overlaps_init(&summary->overlaps, &options->where);
	chronicle_init(&summary->chronicle, &options->where);
	return summary;
}

static void summary_add(void *state, const struct profile *profile)
{
	struct summary *summary = state;

	query_add(summary->pages, profile);
	query_add(summary->data, profile);
	summary_note_contained(&summary->contained_packages, profile);
	overlaps_add(&summary->overlaps, profile);
	chronicle_add(&summary->chronicle, profile);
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
	summary_print_locality(summary->data, &summary->overlaps, summary->options, out);
	summary_print_kernel_work(summary->pages, out);
	summary_print_coverage(summary->data, &summary->contained_packages, out);
	busiest_finish(&summary->busiest);
	if (summary->options->add_machine)
		summary->options->add_machine(summary->busiest.profile);
	advice_write_headline(out, summary->busiest.profile, &summary->options->inputs,
			      &summary->options->where);
	print_omissions(summary, out);
	changes_print(&summary->chronicle, summary->options, out);
}

static void summary_destroy(void *state)
{
	struct summary *summary = state;

	query_destroy(summary->pages);
	query_destroy(summary->data);
	bounded_merge_clear(&summary->busiest);
	names_clear(&summary->contained_packages);
	overlaps_deinit(&summary->overlaps);
	chronicle_clear(&summary->chronicle);
	free(summary);
}

const struct report_writer summary_writer = {
	PART_FRAMES | PART_STACKS | PART_REGIONS | PART_PMU,
	summary_create,
	summary_add,
	summary_write,
	summary_destroy,
};
