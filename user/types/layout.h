/* Flattens types into the form that profiles keep. */
#pragma once

#include "debuginfo/type_graph.h"
#include "types/typer.h"
#include "util/names.h"
#include "util/table.h"

struct layout_cache {
	struct table known;
	struct names texts;
};

void layout_cache_init(struct layout_cache *layouts);
void layout_cache_clear(struct layout_cache *layouts);

/* These last until the layouts are cleared. */
const struct type_layout *layout_cache_of(struct layout_cache *layouts, struct type *type);
const char *layout_cache_text(struct layout_cache *layouts, const char *text);
