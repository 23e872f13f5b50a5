/* The report of `pgbpf type`. `types` are as for layout_build(). */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/layout.h"

/* Without `all`, a long type has its runs of cold fields folded, and cold members stay closed. */
void layouts_print(const struct type_uses *uses, const struct key_value *types, size_t count,
		   bool all, FILE *out);
json_t *layouts_document(const struct type_uses *uses, const struct key_value *types, size_t count);
/* Without `all`, it leaves out the insides of cold members, and the zero counts of cold fields. */
json_t *layout_json(const struct type_uses *uses, struct key_value type, bool all);
