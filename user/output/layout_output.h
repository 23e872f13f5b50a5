/* The report of `pgbpf type`, for one type. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/layout.h"

/* Without `all`, a long type has its runs of cold fields folded, and cold members stay closed. */
void layout_print(const struct layout *layout, enum unit unit, bool all, FILE *out);
/* Without `all`, it leaves out the insides of cold members, and the zero counts of cold fields. */
json_t *layout_json(const struct layout *layout, bool all);
