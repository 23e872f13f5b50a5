/* What each format of the report provides. Only report.c and the formats include this. */
#pragma once

#include "output/report.h"
#include "util/log.h"

struct report_writer {
	unsigned int parts; /* enum profile_part, besides those of --sort and --where */
	void *(*create)(const struct report_options *options);
	void (*add)(void *state, const struct profile *profile);
	void (*write)(void *state, FILE *out);
	void (*destroy)(void *state);
};

extern const struct report_writer summary_writer, rows_writer, pprof_writer, folded_writer,
	html_writer;

/* The order that --rank asks for. Warns if the query has no latency to rank by. */
static inline enum query_order report_order(const struct report_options *options,
					    const struct query *query)
{
	if (options->by_latency && query->total.samples && !query->total.latency_samples)
		log_warning("these samples have no latency, so they are ranked by weight.");
	return options->by_latency ? ORDER_LATENCY : ORDER_WEIGHT;
}
