/* What changed among the snapshots of a report. Each of these finishes the chronicle. */
#pragma once

#include "analysis/chronicle.h"
#include "output/report.h"

/* The summary's last section. It prints nothing for one snapshot. */
void changes_print(struct chronicle *chronicle, const struct report_options *options, FILE *out);
/* An array, the largest first; null if the snapshots are too few to tell. */
json_t *changes_json(struct chronicle *chronicle, const struct report_options *options);
