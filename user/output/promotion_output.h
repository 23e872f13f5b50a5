/* A promotion's plan or, once it is applied, its result. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/promotion.h"

void promotion_write_text(FILE *out, const struct advice_report *report,
			  const struct promotion *promotion);
json_t *promotion_json(const struct advice_report *report, const struct promotion *promotion);
/* The likely cause of a step's error, and its cure. */
const char *promotion_error_text(int error);
