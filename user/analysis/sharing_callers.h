/* Inside the sharing analysis: line accesses have no stacks, so these come from the rows. */
#pragma once

#include "analysis/sharing.h"

/* Sets the `stack` of the line's code, where that is not the user's own. */
void sharing_find_callers(const struct profile *profile, struct sharing_line *line);
