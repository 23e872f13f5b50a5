/* Short runs of the real collector over planted accesses in our own process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	SKID_LIMIT = 8,
};

struct timer_trial {
	uint64_t
		samples_by_skid[SKID_LIMIT]; /* by instructions past a load that misses the cache */
	uint64_t samples;		     /* in that loop */
	uint64_t addressed; /* of those, with an address in the planted memory, and its page size */
};

struct fault_trial {
	uint64_t planted, counted; /* first touches */
	uint64_t sized_by_kernel, sized_by_walk;
};

/* Each returns 0, or -errno once logged. */
int self_test_timer(struct timer_trial *trial);
int self_test_faults(struct fault_trial *trial);
