#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* The clock of BPF samples and of process records. */
static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* Of a deadline that another thread or a signal handler may set. NULL and 0 mean none. */
static inline bool has_passed(const _Atomic uint64_t *deadline_ns)
{
	uint64_t at_ns = deadline_ns ? *deadline_ns : 0;

	return at_ns && now_ns() >= at_ns;
}
