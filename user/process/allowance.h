/* A share of a core for one kind of work, which may be saved up. A zeroed one has no limit. */
#pragma once

#include <sys/param.h>

#include "util/clock.h"

struct allowance {
	int64_t ns_per_second, most_ns;
	int64_t balance_ns; /* work that overran leaves a debt */
	uint64_t filled_ns;
};

static inline struct allowance allowance_of(uint64_t ms_per_minute, uint64_t most_ms)
{
	int64_t most_ns = (int64_t)(most_ms * NS_PER_MS);

	return (struct allowance){ (int64_t)(ms_per_minute * NS_PER_MS / 60), most_ns, most_ns,
				   now_ns() };
}

static inline int64_t allowance_left_ns(struct allowance *allowance)
{
	if (!allowance->ns_per_second)
		return INT64_MAX;
	uint64_t ms = (now_ns() - allowance->filled_ns) / NS_PER_MS;

	allowance->filled_ns += ms * NS_PER_MS;
	allowance->balance_ns += (int64_t)ms * (allowance->ns_per_second / 1000);
	allowance->balance_ns = MIN(allowance->balance_ns, allowance->most_ns);
	return allowance->balance_ns;
}

/* Gives what allowance_charge() wants, on the same thread. */
static inline uint64_t allowance_begin(const struct allowance *allowance)
{
	return allowance->ns_per_second ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
}

/* Takes off the CPU time used since then. */
static inline void allowance_charge(struct allowance *allowance, uint64_t begun)
{
	allowance->balance_ns -= (int64_t)(allowance_begin(allowance) - begun);
}
