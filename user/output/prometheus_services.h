/* The metrics by service: CPU time by kernel_work, memory, and the advice. */
#pragma once

#include <stdio.h>

#include "analysis/advice.h"

enum {
	IDLE_INTERVALS = 60, /* with no sample, after which a series ends */
};

/* What a service holds now. Memory that its processes share counts once. */
struct service_memory {
	const char *service;
	uint64_t resident_bytes, huge_bytes, page_table_bytes;
};

typedef VEC(struct service_memory) service_memory_list;

/* Set the first, and zero the rest. */
struct service_metrics {
	size_t most_services;

	VEC(struct service_series) named;
	uint64_t other_ns[KERNEL_WORK_COUNT];
	bool has_time;
};

void service_metrics_deinit(struct service_metrics *metrics);
/* `report` is of a finished interval. */
void service_metrics_add(struct service_metrics *metrics, const struct advice_report *report,
			 const service_memory_list *memories);
/* One on too few samples changes no verdict. They may come again, with later ones. */
void service_metrics_add_finding(struct service_metrics *metrics, const struct profile *profile,
				 const struct service_finding *finding);
void service_metrics_write(const struct service_metrics *metrics, FILE *out);
