/* Memory of our own to measure with, on base pages or on huge ones. */
#pragma once

#include <stddef.h>

/* A zeroed one is empty. */
struct arena {
	char *mapping, *bytes; /* `bytes` starts on a huge page's border */
	size_t mapped_bytes;
};

/* Maps and touches it. `advice` is MADV_HUGEPAGE or MADV_NOHUGEPAGE. 0 or -errno. */
int arena_fill(struct arena *arena, size_t bytes, size_t huge_page_bytes, int advice);
void arena_drop(struct arena *arena);
