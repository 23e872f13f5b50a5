/* A profile as one SQLite file. docs/snapshots.md describes the format. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

#define SNAPSHOT_SUFFIX ".pgbpf"

/* Writes to a stream, usually a staged file's, whose errors the caller checks. 0, or -errno once
 * logged. */
int snapshot_write(const struct profile *profile, FILE *out);

struct snapshot_request {
	unsigned int parts; /* enum profile_part */
	/* A snapshot that was taken outside this period yields no profile. 0 is no bound. */
	uint64_t since_unix_ns, until_unix_ns;
	char problem[256]; /* after a failure: "it is damaged (...)" */
};

/*
 * Reads an untrusted snapshot, plain or gzipped, from a file or a pipe. In the profile, every id is
 * valid, chains of frames and stacks end, shifts are under 64, every row has a run, and all runs
 * have one unit. 0 or -errno; nothing is logged.
 */
int snapshot_read(int fd, struct snapshot_request *request, struct profile **profile);
/* The same for its runs alone, which is much faster. */
int snapshot_read_runs(int fd, struct profile **profile);
/* A run belongs to the period that holds its middle, so adjoining periods share none. */
bool run_is_in_period(const struct profile_run *run, uint64_t since_unix_ns,
		      uint64_t until_unix_ns);
/* Whether the file starts as our snapshots do, in any format version. It reads 100 bytes. */
bool snapshot_is_ours(int fd);
