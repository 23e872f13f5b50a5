/* The instructions of the hottest functions, for the HTML page. */
#pragma once

#include "output/fact_table.h"
#include "output/report.h"

/* `sites` gathers what html_code_json() needs. */
void html_code_add(struct profile **sites, const struct profile *profile,
		   const struct filter *filter);
json_t *html_code_json(const struct profile *sites, const struct fact_table *facts,
		       const struct report_options *options);
