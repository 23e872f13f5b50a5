/* One sample as a line of JSON. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* What a sample has besides its row. */
struct sample_moment {
	uint64_t time_ns, ip, address, physical_address, weight;
	uint32_t tid, cpu, latency_cycles, unused;
};

void sample_line_write(const struct profile *profile, const struct profile_row *row,
		       const struct sample_moment *moment, bool with_physical_address, FILE *out);
