/* Two profiles side by side. A `top` of 0 cuts only text. */
#pragma once

#include "analysis/diff.h"
#include "output/report.h"

void diff_write_text(const struct diff *diff, const struct report_options *options, FILE *out);
void diff_write_json(const struct diff *diff, const struct report_options *options, FILE *out);
