/*
 * --samples: raw samples wait on disk, beside the file, until their locations have names. When the
 * disk has no room for more lines it says so at once, and the run goes on without them.
 */
#pragma once

#include "tally/tally.h"
#include "util/staged_file.h"

/* A zeroed one is closed. */
struct sample_file {
	struct staged_file file;
	FILE *waiting;
	uint64_t count;
	int error; /* -errno, once samples are turned away */
	bool with_physical_addresses;
};

/* As staged_file_open(). */
int sample_file_open(struct sample_file *samples, const char *path);
/* The collector's on_sample, with a struct sample_file. */
void sample_file_add(void *context, const struct sample *sample, uint32_t tally_id);
/* Writes the file, once the tally is named. 0 if it has every sample, or an error once logged. */
int sample_file_commit(struct sample_file *samples, const struct tally *tally,
		       const struct profile *profile);
void sample_file_close(struct sample_file *samples);
