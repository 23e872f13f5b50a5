/* Metrics in Prometheus's text format, summed over intervals, in a bounded number of series. */
#pragma once

#include <stdio.h>

#include "output/prometheus_services.h"

struct metrics;

/* What became of the agent's intervals, since its start. */
struct interval_counts {
	uint64_t saved, unsaved, dropped;
};

/* At most `max_series` name a process and a type. The rest is summed by page size. */
struct metrics *metrics_create(size_t max_series, uint64_t interval_ns);
void metrics_destroy(struct metrics *metrics);

/* Adds the finished interval that `report` is of. All have one unit. */
void metrics_add(struct metrics *metrics, const struct advice_report *report,
		 const service_memory_list *memories);
struct service_metrics *metrics_of_services(struct metrics *metrics);
/* Errors stay on the stream. */
void metrics_write(const struct metrics *metrics, const struct interval_counts *counts, FILE *out);
