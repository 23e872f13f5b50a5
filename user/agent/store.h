/* A folder of snapshots named HOST-TIME.pgbpf, with one writer at a time. */
#pragma once

#include "agent/retention.h"
#include "profile/profile.h"

struct store_options {
	const char *directory;
	struct retention retention;
	uint64_t interval_ns; /* the time that one snapshot covers; 0 if unknown */
	bool is_single_run;   /* the next one may come at any time */
};

struct store;

/*
 * Creates the folder, locks it, clears what a killed writer left, and checks that it can be written
 * to. `options` must outlive the store. 0, or -errno once logged.
 */
int store_open(const struct store_options *options, struct store **result);
void store_close(struct store *store);

/*
 * Saves a profile under its first run's host and start, unless that grows the folder on a disk that
 * is nearly full. Then removes this writer's snapshots beyond the limits, and no other file: those
 * that it saved there, and those named after this host that no other journal lists. Age removes
 * none unless a new one is saved. 0, or -errno once logged.
 */
int store_save(struct store *store, const struct profile *profile);
