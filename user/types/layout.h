/* Flattens types into the form that profiles keep. */
#pragma once

#include "debuginfo/type_graph.h"
#include "types/typer.h"
#include "util/names.h"
#include "util/table.h"

struct layouts {
	struct table known;
	struct names texts;
};

void layouts_init(struct layouts *layouts);
void layouts_clear(struct layouts *layouts);

/* These last until the layouts are cleared. */
const struct type_layout *layouts_of(struct layouts *layouts, struct type *type);
const char *layouts_text(struct layouts *layouts, const char *text);
