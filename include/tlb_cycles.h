/* What a PMU measured of the cost of translating the loads from some base pages. */
#pragma once

#include <linux/types.h>

enum {
	CACHE_HIT_CYCLES = 4, /* stands in where a PMU gives latencies only for misses */
};

/* Sums over the samples that have a TLB result. */
struct tlb_cycles {
	__u64 all;
	__u64 missed; /* of `all`: the loads that needed a page walk */
	__u64 timed;  /* of `all`: the loads whose translation was timed, as IBS does */
	__u64 refill; /* of `timed`: the translation itself */
};

static inline void tlb_cycles_add(struct tlb_cycles *sum, const struct tlb_cycles *more)
{
	sum->all += more->all;
	sum->missed += more->missed;
	sum->timed += more->timed;
	sum->refill += more->refill;
}
