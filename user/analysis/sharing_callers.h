/* Inside the sharing analysis: line accesses have no stacks, so these come from the rows. */
#pragma once

#include "analysis/sharing_finder.h"

/* Sets the `stack` of the line's code, where that is not the user's own. */
void sharing_find_callers(const struct line_finder *finder, struct sharing_line *line);
/* For the finder's `callers`. */
struct table sharing_count_callers(const struct profile *profile);
