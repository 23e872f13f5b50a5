/* The report of `pgbpf c2c`. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/sharing.h"

/* `top` is the most lines to show; 0 is a screenful as text, and all as JSON. */
void sharing_write_text(const struct profile *profile, const struct sharing *sharing, size_t top,
			FILE *out);
json_t *sharing_json(const struct profile *profile, const struct sharing *sharing, size_t top);
