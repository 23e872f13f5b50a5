#include "output/writer.h"

struct report {
	const struct report_options *options;
	const struct report_writer *writer;
	void *state;
};

static const struct report_writer *writer_for(const struct report_options *options)
{
	switch (options->format) {
	case FORMAT_TEXT:
		return options->sort.count ? &rows_writer : &summary_writer;
	case FORMAT_PPROF:
		return &pprof_writer;
	case FORMAT_FOLDED:
		return &folded_writer;
	case FORMAT_HTML:
		return &html_writer;
	default:
		return &rows_writer;
	}
}

struct report *report_create(const struct report_options *options)
{
	struct report *report = mem_alloc(1, sizeof(*report));

	report->options = options;
	report->writer = writer_for(options);
	report->state = report->writer->create(options);
	return report;
}

void report_destroy(struct report *report)
{
	if (report)
		report->writer->destroy(report->state);
	free(report);
}

unsigned int report_options_parts(const struct report_options *options)
{
	return writer_for(options)->parts | key_list_parts(&options->sort) |
	       filter_parts(&options->where) | (options->by_latency ? CHOOSE_PMU : 0);
}

unsigned int report_parts(const struct report *report)
{
	return report_options_parts(report->options);
}

void report_add(struct report *report, const struct profile *profile)
{
	report->writer->add(report->state, profile);
}

void report_write(struct report *report, FILE *out)
{
	report->writer->write(report->state, out);
	if (report->options->format == FORMAT_TEXT)
		left_out_print(&report->options->left_out, out);
}

void report_print(const struct profile *profile, const struct report_options *options, FILE *out)
{
	struct report_options own = *options;
	struct report *report = report_create(&own);

	left_out_add_losses(&own.left_out, profile, report_parts(report));
	report_add(report, profile);
	report_write(report, out);
	report_destroy(report);
}
