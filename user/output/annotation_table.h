/* The tables of one annotated function. */
#pragma once

#include "analysis/annotation.h"

/* Its heaviest source lines, if it is long enough to need that. */
void annotation_print_lines(const struct annotation *annotation,
			    const struct annotated_function *function, FILE *out);
/* Whether some instructions were folded. */
bool annotation_print_insns(const struct annotation *annotation,
			    const struct annotated_function *function, bool all, FILE *out);
