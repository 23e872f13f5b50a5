/* Accesses of our own whose level, TLB result, snoop, address and page size are known. */
#pragma once

#include "profile/profile.h"

enum planted_load {
	PLANTED_CACHED,	 /* a chase within one page */
	PLANTED_EVICTED, /* a line that is evicted before each load */
	PLANTED_SPREAD,	 /* a chase over far more base pages than a TLB holds */
	PLANTED_HUGE,	 /* a chase within a few huge pages */
	PLANTED_SHARED,	 /* a line that two cores read and write */
	PLANTED_LOADS,
};

/* What a source said of the samples in one load's memory. */
struct planted_counts {
	const char *why_not_run; /* or NULL */
	uint64_t page_bytes;	 /* as planted */
	uint64_t loads, stores;
	/* Of the loads. Each count of a kind is part of the one before it. */
	uint64_t with_level, in_l1, beyond_caches;
	uint64_t with_tlb, tlb_misses;
	uint64_t with_size, right_size;
	uint64_t contended;
	uint64_t latency_cycles, latency_samples;
};

struct planted_results {
	struct planted_counts of[PLANTED_LOADS];
	/* Of the chases' load, by the IP; by the address; and by both. */
	uint64_t at_load, in_chain, at_load_in_chain;
};

/* Samples each load for up to two seconds of CPU time. 0, or -errno once logged. */
int planted_loads_sample(enum source source, struct planted_results *results);
