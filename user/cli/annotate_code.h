/* Gives an annotation what a profile lacks: instructions from binaries, and the text of sources. */
#pragma once

#include "analysis/annotation.h"
#include "cli/inputs.h"

/* Adds and finishes its functions, and reads the sources of the `shown` heaviest. */
void annotation_fill(struct annotation *annotation, const struct input_options *inputs,
		     const text_list *source_dirs, size_t shown);
