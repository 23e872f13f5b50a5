/* A trial's plan, or what it measured and how it left the memory. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/trial.h"

void trial_write_text(FILE *out, const struct trial *trial, const struct promotion *promotion);
json_t *trial_json(const struct trial *trial, const struct promotion *promotion);
