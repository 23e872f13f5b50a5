/* What a merge in bounded memory has dropped. Where that is nothing, these add nothing. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/census.h"

/* `things` is "processes" or "lines". `profile` is the merge. */
void dropped_print(const struct dropped *dropped, const struct profile *profile, const char *things,
		   FILE *out);
/* Adds the member "dropped" to `document`, and returns that. */
json_t *dropped_add_json(json_t *document, const struct dropped *dropped,
			 const struct profile *profile);
