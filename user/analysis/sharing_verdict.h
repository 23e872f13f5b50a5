/* Inside the sharing analysis: whether a line is contended, and whether its bytes are shared. */
#pragma once

#include "analysis/sharing_finder.h"

bool sharing_is_contended(const struct line_finder *finder, struct run_of_accesses run,
			  const struct sharing_line *line);
/* Sets the line's kind and `is_used_in_turns`, and each field's `truly_shared`. */
void sharing_judge(const struct line_finder *finder, struct run_of_accesses run,
		   struct sharing_line *line);
