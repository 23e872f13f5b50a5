/* Huge-page advice and heat, for people and as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/advice.h"
#include "output/commands.h"

/* The "Advice:" line of the default report. It needs PART_ROWS and PART_REGIONS. */
void advice_write_headline(FILE *out, const struct profile *profile,
			   const struct saved_inputs *inputs, const struct filter *filter);
/* At most `top` processes: those with the best advice, then the busiest. */
void advice_write_text(FILE *out, const struct advice_report *report, size_t top);
/* The document of `pgbpf advise`, with the heat of each notable mapping. */
json_t *advice_json(const struct advice_report *report);
json_t *advice_mapping_json(const struct profile *profile, const struct process_heat *process,
			    const struct mapping_heat *heat);
/* A sentence with a command, if the gains do not rest on the machine's own figures; else NULL. */
const char *advice_basis(const struct advice_report *report);
json_t *sentences_json(const sentence_list *sentences);

/* Parts of advice_write_text(). */
void advice_write_services(FILE *out, const struct advice_report *report, size_t top);
void advice_write_service_heading(FILE *out, const struct advice_report *report,
				  const struct service_finding *finding);
const char *advice_kind_of_memory(const struct advice_report *report, const struct advice *advice);
