/* The plan of a promotion or a split or, once it is applied, its result. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/promotion.h"

void promotion_write_text(FILE *out, const struct promotion *promotion);
/* All of that but its conclusion. */
void promotion_write_details(FILE *out, const struct promotion *promotion);
json_t *promotion_json(const struct promotion *promotion);

struct promotion_totals {
	uint64_t collapsed_bytes, split_bytes, added_bytes;
};

struct promotion_totals promotion_totals_of(const struct promotion *promotion);

/* The likely cause of a step's `error` or `split_error`, and its cure. */
const char *promotion_error_text(int error);
const char *split_error_text(int error);
