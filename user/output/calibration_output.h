/* The table of `pgbpf doctor --calibrate`. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* The points were measured in `memory_bytes`, and saved in `path`. */
void calibration_print(const struct profile_calibration *points, size_t count,
		       uint64_t memory_bytes, const char *path, FILE *out);
