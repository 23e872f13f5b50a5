/* What was sampled, as each report starts by saying. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/query.h"

/* "Time", "Accesses" or "Faults": the title of a column of shares. */
const char *unit_title(enum unit unit);
/* What ends "so shares are". */
const char *unit_meaning(enum unit unit);
/* The period, the samples and losses, the source, the filter; and why there is nothing, if so. */
void heading_print(const struct query *query, FILE *out);
/* Its lines after the first. */
void heading_print_caveats(const struct query *query, FILE *out);
/* The same as the members of a JSON document. */
json_t *heading_json(const struct query *query);
