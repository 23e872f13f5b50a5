/* `report --explain`: how sampled code locations get their types. */
#pragma once

#include "cli/inputs.h"
#include "output/report.h"

/*
 * `location` is SYMBOL+OFFSET, or a symbol for its heaviest locations; it is added to the filter of
 * `report`. 0, EXIT_USAGE or -errno, once logged.
 */
int explain_inputs(const char *location, struct operands paths, const struct input_options *inputs,
		   struct report_options *report, FILE *out);
