/* The pieces of Prometheus's text format. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Cut and made safe, for the caller to free; NULL for no text. Key series by this, not the text. */
char *prometheus_label_value(const char *text);

/* A name with "_total" is a counter's, and any other a gauge's. */
void prometheus_write_family(FILE *out, const char *name, const char *help);
/* Writes `before` and the label, unless it has no value. */
void prometheus_write_label(FILE *out, const char *before, const char *value);
/* Ends a line with this value. */
void prometheus_write_seconds(FILE *out, uint64_t ns);
