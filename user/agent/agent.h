/* Samples without a pause, and publishes each interval. */
#pragma once

#include "agent/http.h"
#include "agent/publisher.h"
#include "collect/collector.h"

struct agent_options {
	struct collector_options collector;
	struct publisher_options publisher;
	struct listen_address listen;
	double cpu_limit_percent; /* of one core; 0 to go by the rate of samples */
	uint64_t interval_ns;
	uint64_t duration_ns; /* 0: no end */
};

/*
 * Runs until SIGINT, SIGTERM, SIGHUP, the end of the duration or that of the --pid targets, and
 * then publishes the last interval. 0, or -errno once logged.
 */
int agent_run(const struct agent_options *options);
