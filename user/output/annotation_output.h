/* `pgbpf annotate`, for the `shown` heaviest functions. */
#pragma once

#include <jansson.h>

#include "analysis/annotation.h"

/* Without `all`, the cold stretches of a long function are folded. */
void annotation_print(const struct annotation *annotation, size_t shown, bool all, FILE *out);
json_t *annotation_document(const struct annotation *annotation, size_t shown);
