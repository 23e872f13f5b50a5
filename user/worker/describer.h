/* Works out the symbol, source lines, access and type of code locations. Only the worker runs this.
 */
#pragma once

#include "debuginfo/binary.h"
#include "protocol/site_map.h"

struct describer;

enum effort {
	EFFORT_ASKED_SITES,
	/* Also the rest of each function with several, which saves analysing it again and again. */
	EFFORT_WHOLE_FUNCTIONS,
	EFFORT_NO_DWARF, /* every access misses for bad debug info */
};

/* The binary must outlive it. */
struct describer *describer_create(struct binary *binary, enum effort effort);
void describer_destroy(struct describer *describer);

/*
 * Adds to `map` the first of `keys`, which are in order of offset, and those after it in the
 * same function, or slice of a large one. Returns how many that is.
 */
size_t describer_add_function(struct describer *describer, const struct site_key *keys,
			      size_t count, struct site_map *map);
/* Lines of text, which the caller frees. */
char *describer_explain(struct describer *describer, const struct site_key *key);

/* Adds the addresses of `keys`, in order, with their names from a perf map file. */
void describe_jit(int perf_map_fd, const struct site_key *keys, size_t count, struct site_map *map);
