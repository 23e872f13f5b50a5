/* A folder of snapshots named HOST-TIME.pgbpf, with one writer at a time, and what it keeps. */
#pragma once

#include "profile/profile.h"

/* 0 is no limit. The snapshot that was saved last is kept whatever they say. */
struct retention {
	uint64_t count, age_ns, bytes;
};

static inline bool retention_has_limits(const struct retention *limits)
{
	return limits->count || limits->age_ns || limits->bytes;
}

struct store_options {
	const char *directory;
	struct retention retention;
};

struct store;

/*
 * Creates the folder, locks it, clears what a killed writer left, and checks that it can be written
 * to. `options` must outlive the store. 0, or -errno once logged.
 */
int store_open(const struct store_options *options, struct store **result);
void store_close(struct store *store);

/*
 * Saves a profile under its first run's host and start, then removes that host's oldest snapshots
 * beyond the limits. It removes no other file. 0, or -errno once logged.
 */
int store_save(struct store *store, const struct profile *profile);
