/* Inside the sharing analysis: what it leaves out, and what the samples could not show. */
#pragma once

#include "analysis/sharing_finder.h"

/* Drops the lines that are used in turns by threads that contend for nothing else. */
void sharing_drop_turns(struct sharing *sharing);
void sharing_add_doubts(const struct line_finder *finder);
