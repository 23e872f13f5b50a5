/* Two profiles side by side. */
#pragma once

#include "analysis/diff.h"
#include "output/report.h"

/* The queries are sorted and have the same keys. A `top` of 0 cuts only text. */
void diff_print(const struct query *old, const struct query *new,
		const struct report_options *options, FILE *out);
