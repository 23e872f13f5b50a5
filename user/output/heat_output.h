/* The heat strip of a mapping. */
#pragma once

#include <stdio.h>

#include "analysis/advice.h"

void heat_write_strip(FILE *out, const struct advice_report *report,
		      const struct process_heat *process, const struct mapping_heat *mapping);
void heat_write_legend(FILE *out);
