/* An output that is rendered in memory. A zeroed one is absent. */
#pragma once

#include "output/prometheus.h"

struct document {
	char *bytes; /* for the holder to free */
	size_t size;
};

struct document document_of_metrics(const struct metrics *metrics,
				    const struct interval_counts *counts);
struct document document_of_pprof(const struct profile *profile);
struct document document_gzipped(struct document plain);
/* 0, or -errno once logged. The holder frees it either way. */
int document_of_snapshot(const struct profile *profile, struct document *document);
