/* Inside the sharing analysis: what a line's fields are called in the user's own source. */
#pragma once

#include "analysis/sharing_finder.h"

/* Gives each field its name and label. If no writer was sampled, the `changed` bytes become fields.
 */
void sharing_name_fields(const struct profile *profile, struct sharing_line *line,
			 byte_mask changed);
