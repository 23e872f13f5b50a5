/* Prints how code locations got their types. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct explanation {
	const struct profile_site *site;
	uint64_t samples;
	char *steps; /* lines of untrusted text */
};

void explanations_write_text(const struct profile *profile, const struct explanation *explanations,
			     size_t count, FILE *out);
void explanations_write_json(const struct profile *profile, const struct explanation *explanations,
			     size_t count, FILE *out);
