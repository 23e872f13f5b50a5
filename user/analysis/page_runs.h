/*
 * What lies behind a stretch of a mapping, and so whether huge pages there would cost memory.
 * Pages given up with MADV_FREE count as absent: the kernel may drop them, but not after a
 * collapse. Only their sum in each mapping is known, so a stretch is taken to have its even share.
 */
#pragma once

#include "analysis/heat.h"

enum page_state {
	PAGES_UNKNOWN,
	PAGES_ABSENT,
	PAGES_SPARSE, /* under half is resident and wanted */
	PAGES_COW,    /* each region has a copy-on-write page */
	PAGES_BASE,
	PAGES_HUGE,
};

/* Regions in a row that are in one state. */
struct page_run {
	uint64_t start, end;
	enum page_state state;
	bool measured;	      /* `added_bytes` is exact; otherwise it is a guess from smaps, or 0 */
	uint64_t added_bytes; /* by collapsing it: what is not resident, or is copy-on-write or
				 given up */
	uint64_t lazy_free_bytes; /* of those */
};

typedef VEC(struct page_run) page_run_list;

/* The one rule that advice and promotion share. */
enum page_state page_state_of(uint64_t bytes, uint64_t resident_bytes, uint64_t huge_bytes,
			      uint64_t cow_bytes, uint64_t lazy_free_bytes);
/* The even share of a mapping's `lazy_free_bytes` in a part of its `resident_bytes`. */
uint64_t lazy_free_share(uint64_t lazy_free_bytes, uint64_t resident_bytes, uint64_t part_bytes);
/* Runs that cover [start, end), in order. The caller frees them. */
page_run_list page_runs_of(const struct mapping_heat *mapping, uint64_t start, uint64_t end);
