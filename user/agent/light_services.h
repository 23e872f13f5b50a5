/* Pools the samples of services that have too few for a verdict in one interval, until they do. */
#pragma once

#include "output/prometheus_services.h"

/* Zero it first. */
struct light_services {
	struct profile *pool;
	unsigned int intervals;
};

/* Call it after service_metrics_add(). Gives the metrics each verdict that this interval completes.
 */
void light_services_add(struct light_services *light, const struct advice_report *interval,
			struct service_metrics *metrics);
void light_services_clear(struct light_services *light);
