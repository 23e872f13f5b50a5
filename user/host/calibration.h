/* What huge pages are worth on this machine: measuring it, and keeping the result. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"
#include "util/staged_file.h"

enum {
	CALIBRATION_POINTS = 20
};

#define CALIBRATION_LEAST_BYTES (128ULL << 20)

struct calibration {
	uint64_t memory_bytes; /* what measuring took */
	size_t count;
	struct profile_calibration points[CALIBRATION_POINTS]; /* with no host or CPU model */
};

/* A cap that this machine can spare. */
uint64_t calibration_default_cap(void);
/* Takes some ten seconds, and at most `cap_bytes` of memory. 0, or -errno once logged. */
int calibration_measure(struct calibration *calibration, uint64_t cap_bytes);

/* Where calibration_save() writes, for the caller to free. */
char *calibration_path(void);
/* Open the file before measuring, so that a bad path fails at once. 0, or -errno once logged. */
int calibration_open(struct staged_file *file);
int calibration_save(const struct calibration *calibration, struct staged_file *file);
/* The document in that file. */
json_t *calibration_json(const struct calibration *calibration);
/* Adds the saved calibration, if there is one and the profile has a run of this machine. */
void calibration_add_to(struct profile *profile);
