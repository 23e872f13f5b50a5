/* Inside the sharing analysis: what to do about a contended line. */
#pragma once

#include "analysis/sharing_finder.h"

/* In a few sentences, for the program's language. The caller frees it. */
char *sharing_fix(const struct line_finder *finder, const struct sharing_line *line);
/* For the finder's `stores`. */
struct table sharing_find_stores(const struct profile *profile);
