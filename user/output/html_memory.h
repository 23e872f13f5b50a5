/*
 * Advice, heat and contended lines, for the HTML page. They rest on all the samples of a process,
 * so a filter chooses among processes: those that have some of the `facts`.
 */
#pragma once

#include "output/fact_table.h"
#include "output/report.h"
#include "profile/census.h"

/* Each finishes its merge. */
json_t *html_advice_json(struct bounded_merge *busiest, const struct fact_table *facts,
			 const struct report_options *options);
json_t *html_sharing_json(struct bounded_merge *merge, const struct fact_table *facts);
